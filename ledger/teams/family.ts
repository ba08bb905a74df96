import { newId } from '../../domain/ids.ts';
import { rulesOf } from '../../domain/waits.ts';
import { agentName } from '../../domain/words.ts';
import { closeRead } from '../gateway/read.ts';
import type { Db } from '../store/engine.ts';
import type { ChildRow, TaskRow, WaitRow } from '../store/tables.ts';
import type { Setting, TaskChange } from '../tasks/change.ts';
import { endTask } from '../tasks/ending.ts';
import { mayHaveRelatives, membersOf } from './tree.ts';

export function ancestorIdsOf(task: Pick<TaskRow, 'ancestors'>): string[] {
  return JSON.parse(task.ancestors);
}

/** From the top. */
export async function ancestorsOf(db: Db, task: Pick<TaskRow, 'ancestors'>): Promise<TaskRow[]> {
  const ids = ancestorIdsOf(task);
  const rows = ids.length > 0 ? await db.selectFrom('tasks').selectAll().where('id', 'in', ids).execute() : [];
  return rows.sort((a, b) => ids.indexOf(a.id) - ids.indexOf(b.id));
}

/** What every transaction of a child, or of a task that applies a draft, needs to know of the tasks above it. */
export async function loadFamily({ tx }: Setting, change: TaskChange): Promise<void> {
  const { task, origin } = change;
  if (task.parentId !== null) {
    change.ancestors = await ancestorsOf(tx, task);
    change.link = await tx.selectFrom('children').selectAll().where('childId', '=', task.id).executeTakeFirstOrThrow();
  }
  const above = origin ? [...origin.ancestors, origin.task] : change.ancestors;
  const withPeople = above.filter(({ status }) => status === 'suspended' || status === 'handed_over');
  if (withPeople.length === 0) return;
  const waits = await tx
    .selectFrom('waits')
    .select(['taskId', 'kind', 'reason'])
    .where(
      'taskId',
      'in',
      withPeople.map(({ id }) => id),
    )
    .where('status', '=', 'pending')
    .execute();
  change.suspendedAncestor = waits.find((wait) => rulesOf(wait).holdsChildren)?.taskId;
}

/** Parent and child both move a child's start on, so each move is one conditional statement. Says whether it won. */
export async function moveStart(
  { tx }: TaskChange,
  childId: string,
  from: ChildRow['start'][],
  start: ChildRow['start'],
): Promise<boolean> {
  const moved = tx.updateTable('children').set({ start }).where('childId', '=', childId).where('start', 'in', from);
  return (await moved.returning('childId').executeTakeFirst()) !== undefined;
}

/** Only the child's own workflow calls this, before it does anything else. */
export async function acknowledgeStart(change: TaskChange): Promise<void> {
  const { link } = change;
  if (link?.start !== 'pending' && link?.start !== 'launched') return;
  link.start = (await moveStart(change, link.childId, ['pending', 'launched'], 'acknowledged'))
    ? 'acknowledged'
    : 'abandoned';
  if (link.start === 'abandoned') return;
  change.note('task.acknowledged', { parentId: link.parentId });
  change.ring('wake', newId('wake'), link.parentId);
}

/** A child does not outlive an ancestor, or a start that its parent has given up. */
export function applyAncestry(change: TaskChange): void {
  if (change.link?.start === 'abandoned') {
    const message = 'No worker took the task up in time.';
    endTask(change, {
      status: 'failed',
      error: { code: 'start_unacknowledged', message, retryable: true },
      keep: false,
    });
  }
  const ended = change.ancestors.findLast(({ ending }) => ending !== null);
  if (!ended) return;
  const message = `Its ancestor ${ended.id} is ${ended.ending}.`;
  endTask(change, {
    status: 'cancelled',
    error: { code: 'parent_ended', message, retryable: false },
    keep: ended.keep === 1,
  });
}

/** A delegation that only waits for its child's acknowledgement has happened, so the next agent must see it as done. */
export async function closeDelegation(change: TaskChange): Promise<void> {
  const step = change.openStep;
  if (step?.status !== 'executing' || !change.rights.tool(step).builtIn) return;
  const child = await change.tx
    .selectFrom('children')
    .innerJoin('tasks', 'tasks.id', 'children.childId')
    .select(['id', 'identity', 'version'])
    .where('children.parentId', '=', step.taskId)
    .where('stepSeq', '=', step.seq)
    .executeTakeFirst();
  if (!child) return;
  closeRead(change, step, { taskId: child.id, agent: agentName(child) });
  change.ring('wake', newId('wake'), child.id);
}

/** Has every open task below this one look at those above it again. */
export async function ringDescendants(change: TaskChange): Promise<void> {
  const { tx, task } = change;
  if (!mayHaveRelatives(task)) return;
  for (const { id, ending, line } of await membersOf(tx, task))
    if (id !== task.id && !ending && line.includes(task.id)) change.ring('control', newId('hold'), id);
}

/** When a person suspends or resumes a task, the tasks below it follow. */
export async function ringChildrenOfHold(change: TaskChange): Promise<void> {
  const isHold = (wait: WaitRow): boolean => wait.kind !== 'review' && rulesOf(wait).holdsChildren;
  if (change.waits.touched().some(isHold)) await ringDescendants(change);
}
