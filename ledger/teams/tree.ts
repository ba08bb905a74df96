import { type Expression, type SqlBool, sql } from 'kysely';
import type { Db } from '../store/engine.ts';
import type { TaskRow } from '../store/tables.ts';
import type { TaskChange } from '../tasks/change.ts';

// A tree is a top task, its descendants, and the tasks that apply their drafts. To the policy, all that is done below a
// task is that task's own doing.

export function rootOf(task: Pick<TaskRow, 'id' | 'rootId'>): string {
  return task.rootId ?? task.id;
}

/** False only if the task is certainly alone in its tree. */
export function mayHaveRelatives(task: TaskRow): boolean {
  return task.rootId !== null || task.childCount > 0 || task.hasShadowed === 1;
}

/** The condition for a query that has `tasks` among its tables. */
export function inTreeOf(task: Pick<TaskRow, 'id' | 'rootId'>): Expression<SqlBool> {
  return sql`(tasks.id = ${rootOf(task)} or tasks.root_id = ${rootOf(task)})`;
}

/** Until the transaction ends, no other task of the tree is judged on the tree's steps, or begins to wait for one. */
export function lockTree({ ledger, tx, task }: TaskChange): Promise<void> {
  return ledger.store.engine.lock(tx, `tree:${rootOf(task)}`, 'exclusive');
}

export interface Member extends Pick<TaskRow, 'id' | 'revision' | 'ending'> {
  /** The IDs of the tasks above it, and its own. */
  line: string[];
}

/** Every task of this one's tree, oldest first. */
export async function membersOf(db: Db, task: TaskRow): Promise<Member[]> {
  const rows = await db
    .selectFrom('tasks')
    .leftJoin('steps as draft', 'draft.id', 'tasks.applies')
    .select(['tasks.id', 'tasks.revision', 'tasks.ending', 'tasks.parentId', 'draft.taskId as draftedBy'])
    .where(inTreeOf(task))
    .orderBy('tasks.position')
    .execute();
  const lines = new Map<string | null, string[]>();
  return rows.map(({ id, revision, ending, parentId, draftedBy }) => {
    const line = [...(lines.get(parentId ?? draftedBy) ?? []), id];
    lines.set(id, line);
    return { id, revision, ending, line };
  });
}
