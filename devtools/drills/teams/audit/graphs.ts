import { isDeepStrictEqual as isSame } from 'node:util';
import { hasEnded } from '../../../../domain/words.ts';
import { timeOf } from '../../audit/stories.ts';
import type { Dossier, Dossiers } from './dossier.ts';

function* orderFaults({ sightings }: Dossier, id: string, prerequisite: Dossier | undefined): Iterable<string> {
  const { status, output, error } = prerequisite?.task ?? {};
  const [end] = prerequisite?.entries(`task.${status}`) ?? [];
  if (sightings.some(({ at }) => !end || at < timeOf(end))) yield `It decided before ${id} had ended.`;
  const isShown = sightings.every(({ prerequisites }) => {
    const seen = prerequisites.find(({ taskId }) => taskId === id);
    return isSame([seen?.status, seen?.output, seen?.error], [status, output, error]);
  });
  if (!isShown) yield `It decided without the result of ${id}.`;
}

export function* graphFaults(dossier: Dossier, all: Dossiers): Iterable<string> {
  const { role, task, sightings, alerts, entries } = dossier;
  if (!role.graph) return;
  const { after, isDoomed } = role.graph;
  const prerequisites = after.map((id) => all.get(id));

  if (alerts.some(({ kind }) => kind === 'asleep')) yield 'It slept until the watchdog rang.';
  if (!hasEnded(task.status)) {
    const isFree = prerequisites.every((other) => other && hasEnded(other.task.status));
    if (isFree && sightings.length === 0) yield 'It was left asleep.';
    return;
  }
  const wakings = after.length > 0 && !isDoomed ? 1 : 0;
  const due = { 'task.started': 1, 'task.unblocked': wakings, 'task.woken': wakings, 'task.ending': 1 };
  for (const [type, count] of Object.entries(due)) {
    if (entries(type).length !== count) yield `Its journal has ${type} ${entries(type).length} times, not ${count}.`;
  }
  if (isDoomed && sightings.length > 0) yield 'It ran although a prerequisite had failed.';
  if (!isDoomed && sightings.length === 0) yield 'It ended without ever running.';
  for (const id of after) yield* orderFaults(dossier, id, all.get(id));
}
