import type { TaskRow } from '../store/tables.ts';
import type { TaskChange } from '../tasks/change.ts';

// A transaction changes one task's row and only reads the others. Where it must not miss another task's end, the two
// meet at that task's gate: either it sees the end, or the ending task sees what it wrote.

/** Taken by a task before it ends or closes. */
export function holdOwnGate({ ledger, tx, task }: TaskChange): Promise<void> {
  return ledger.store.engine.lock(tx, `gate:${task.id}`, 'exclusive');
}

/** Reads tasks, and keeps them from ending until this transaction has committed. */
export async function readAtGates(change: TaskChange, ids: readonly string[]): Promise<TaskRow[]> {
  for (const id of ids.toSorted()) await change.ledger.store.engine.lock(change.tx, `gate:${id}`, 'shared');
  return readTasks(change, ids);
}

/** In the order of `ids`. One that does not exist is left out. */
export async function readTasks({ tx }: TaskChange, ids: readonly string[]): Promise<TaskRow[]> {
  if (ids.length === 0) return [];
  const rows = await tx.selectFrom('tasks').selectAll().where('id', 'in', ids).execute();
  return [...new Set(ids)].flatMap((id) => rows.find((row) => row.id === id) ?? []);
}

/** The task that an agent means: its parent, one of its children, a sibling, or a whole ID. */
export async function taskNamed(change: TaskChange, name: string): Promise<TaskRow | undefined> {
  const { id, parentId, teamId } = change.task;
  const candidates =
    name === 'parent' && parentId ? [parentId] : [`${id}/${name}`, id.slice(0, id.lastIndexOf('/') + 1) + name];
  const relatives = (await readTasks(change, candidates)).filter((task) => task.teamId === teamId);
  return relatives[0] ?? (await readTasks(change, [name]))[0];
}
