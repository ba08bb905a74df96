import type { Alert } from '../../../../domain/alerts.ts';
import type { JournalEntry } from '../../../../domain/journal.ts';
import type { Task } from '../../../../domain/tasks.ts';
import { groupBy, type Stories } from '../../audit/stories.ts';
import type { Role, Sighting, TeamEvidence } from './evidence.ts';

/** All that is known of one task. */
export interface Dossier {
  role: Role;
  task: Task;
  sightings: Sighting[];
  alerts: Alert[];
  children: Task[];
  entries(type: string): JournalEntry[];
}

export type Dossiers = ReadonlyMap<string, Dossier>;

/** Gives a sentence for each promise that was broken to one task. */
export type Check = (dossier: Dossier, all: Dossiers, evidence: TeamEvidence) => Iterable<string>;

/** A task that is missing has none: the auditor counts it as stuck. */
export function dossiersOf(evidence: TeamEvidence, stories: Stories): Dossiers {
  const roles = new Map(evidence.roles.map((role) => [role.taskId, role]));
  const sightings = groupBy(evidence.sightings, ({ taskId }) => taskId);
  const alerts = groupBy(evidence.alerts, ({ taskId }) => taskId ?? '');
  const children = groupBy(evidence.tasks, ({ parentId }) => parentId ?? '');
  return new Map(
    evidence.tasks.map((task): [string, Dossier] => [
      task.id,
      {
        role: roles.get(task.id) ?? { taskId: task.id },
        task,
        sightings: sightings.get(task.id) ?? [],
        alerts: alerts.get(task.id) ?? [],
        children: children.get(task.id) ?? [],
        entries: (type) => stories.ofTask(task.id, type),
      },
    ]),
  );
}
