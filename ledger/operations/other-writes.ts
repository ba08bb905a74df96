import { sql } from 'kysely';
import type { OtherWrite, Task } from '../../domain/tasks.ts';
import type { Ledger } from '../ledger.ts';
import type { Scope } from '../paging.ts';
import { inScope } from '../paging.ts';
import type { Db } from '../store/engine.ts';
import type { StepRow, TaskRow } from '../store/tables.ts';
import { iso, loadViewer } from '../viewer.ts';
import { holderAhead } from './locks.ts';

const LATELY_MS = 86_400_000;
const MAX_SAME_CALLS = 5;

function writesSeenBy(db: Db, scope: Scope) {
  return db
    .selectFrom('steps')
    .innerJoin('tasks', 'tasks.id', 'steps.taskId')
    .select(['steps.id', 'steps.taskId', 'steps.status', 'steps.createdAt'])
    .select(sql<number>`case when ${inScope(scope)} then 1 else 0 end`.as('isVisible'));
}

function present(row: Pick<StepRow, 'id' | 'taskId' | 'status' | 'createdAt'> & { isVisible: number }): OtherWrite {
  const ids = row.isVisible ? { taskId: row.taskId, operationId: row.id } : {};
  return { status: row.status, at: iso(row.createdAt), ...ids };
}

/** What a task's write waits for, if one does. */
export async function queueOf(ledger: Ledger, scope: Scope, task: TaskRow): Promise<Task['queued']> {
  const { db } = ledger.store;
  if (task.wakeAt === null) return undefined;
  const open = db.selectFrom('steps').selectAll().where('taskId', '=', task.id).where('isOpen', '=', 1);
  const step = await open.where('lockState', '=', 'waiting').executeTakeFirst();
  if (!step) return undefined;
  const holder = await holderAhead(db, step, task);
  const ref = step.lockedResource && step.resourceRef;
  return {
    step: step.seq,
    resource: (await loadViewer(ledger, [task.id], [ref])).text(task.id, ref),
    behind:
      holder && present(await writesSeenBy(db, scope).where('steps.id', '=', holder.id).executeTakeFirstOrThrow()),
  };
}

/** The same call in other tasks, newest first: those under way, and those that were lately made and still stand. */
export async function sameCallsAs({ store, now }: Ledger, scope: Scope, stepId: string): Promise<OtherWrite[]> {
  const rows = await writesSeenBy(store.db, scope)
    .innerJoin('steps as own', 'own.sameCallDigest', 'steps.sameCallDigest')
    .where('own.id', '=', stepId)
    .whereRef('steps.taskId', '!=', 'own.taskId')
    .where((where) => {
      const isMade = where('steps.cap', '=', 'posted').and('steps.status', '!=', 'compensated');
      return where('steps.isOpen', '=', 1).or(isMade.and('steps.claimedAt', '>', now() - LATELY_MS));
    })
    .orderBy('steps.createdAt', 'desc')
    .limit(MAX_SAME_CALLS)
    .execute();
  return rows.map(present);
}
