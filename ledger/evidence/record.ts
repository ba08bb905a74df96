import type { EvidenceSource } from '../../domain/evidence.ts';
import type { Rating } from '../../domain/reviews.ts';
import { standingOf } from '../gateway/standing.ts';
import type { EvidenceRow } from '../store/tables/autonomy.ts';
import type { StepRow, TaskRow } from '../store/tables.ts';
import type { TaskChange } from '../tasks/change.ts';
import { noteStep } from '../tasks/steps.ts';

export type Observation = { source: EvidenceSource } & (
  | { verdict: 'correct' }
  | { verdict: Exclude<Rating, 'correct'>; errorKind: string }
);

/** A call that an approver wrote is not the agent's, and a rehearsal's made-up approvals say nothing. */
export function isEvidence(change: TaskChange, step: StepRow): boolean {
  return step.editedFrom === null && !standingOf(change, step).isRehearsal;
}

/**
 * Counts an operation for its agent, and for each ancestor, who needs a grant for it too. It counts once: an error
 * replaces an earlier `correct`, and nothing replaces an error. With `above`, it counts for those ancestors alone.
 */
export async function recordEvidence(
  change: TaskChange,
  step: StepRow,
  seen: Observation,
  above?: readonly TaskRow[],
): Promise<void> {
  if (!isEvidence(change, step)) return;
  const { tx, task, rights, now } = change;
  const { source, verdict } = seen;
  const errorKind = seen.verdict === 'correct' ? null : seen.errorKind;
  const isWeighed = errorKind === null ? 1 : 0;
  const finding = { source, verdict, errorKind, recordedBy: change.actor.subject, at: now, isWeighed } as const;
  const operation = {
    id: task.applies ?? step.id,
    taskId: (change.origin?.task ?? task).id,
    category: String(step.category),
  };
  const agents = above ?? [{ fingerprint: step.fingerprint, useCase: task.useCase }, ...change.principals];
  const rows = new Map<string, EvidenceRow>();
  for (const { fingerprint, useCase } of agents) {
    const { environment } = rights.agent(fingerprint);
    rows.set(`${fingerprint} ${useCase}`, { ...operation, fingerprint, environment, useCase, ...finding });
  }
  const counted = await tx
    .insertInto('evidence')
    .values([...rows.values()])
    .onConflict((conflict) => {
      const same = conflict.columns(['id', 'fingerprint', 'useCase']);
      return errorKind === null
        ? same.doNothing()
        : same.doUpdateSet(finding).where('evidence.verdict', '=', 'correct');
    })
    .returning('id')
    .execute();
  if (counted.length === 0) return;
  noteStep(change, 'evidence.recorded', step, { source, verdict, errorKind, category: step.category });
  if (errorKind !== null) change.hasNewError = true;
}
