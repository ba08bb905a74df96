import { guarded } from '../activities/guarded.ts';
import { createGiveUpActivities } from '../activities/notifications.ts';
import { taskQueueOf } from '../domain/ids.ts';
import type { GiveUpActivities, SweepActivities } from '../domain/protocol.ts';
import { TASK_WORKFLOW } from '../domain/protocol.ts';
import type { Line } from '../ledger/outbox/line.ts';
import { deliverOwed, fewAtATime, tryTemporal } from '../ledger/outbox/outbox.ts';
import { reconcile } from '../ledger/outbox/reconcile.ts';
import { runChores } from './chores.ts';
import { checkNotifications, failStranded, pruneNotifications } from './notifications.ts';
import { checkUnserved, checkUnwoken } from './watchdog.ts';

/** A duty younger than this is probably being carried out by whoever recorded it. */
const OWED_AFTER_MS = 2000;
const RECHECK_AFTER_MS = 60_000;
/** How far back to look for stopped workflows. Older ones are found by the slower round. */
const STOPPED_WITHIN_MS = 5 * 60_000;
const BATCH = { owed: 1000, stopped: 1000, asleep: 100, round: 25 };

function reconcileAll(line: Line, tasks: readonly { id: string }[], wake: boolean): Promise<void> {
  return fewAtATime(tasks, ({ id }) => tryTemporal(line, id, () => reconcile(line, id, { wake })));
}

function drivenTasks({ ledger }: Line) {
  return ledger.store.db.selectFrom('tasks').select('id').where('wakeAt', 'is not', null);
}

/** Tasks of which a run was lately terminated. A reset terminates one too, and its successor may need waking. */
async function checkStopped(line: Line): Promise<void> {
  const since = new Date(Date.now() - STOPPED_WITHIN_MS).toISOString();
  const query = `WorkflowType = '${TASK_WORKFLOW}' AND ExecutionStatus IN ('Terminated', 'Failed', 'TimedOut') AND CloseTime > '${since}'`;
  const stoppedAt = new Map<string, number>();
  for await (const { workflowId, taskQueue, closeTime } of line.temporal.workflow.list({ query })) {
    if (!taskQueue.startsWith(taskQueueOf(line.ledger.storeId, ''))) continue;
    stoppedAt.set(workflowId, Math.max(stoppedAt.get(workflowId) ?? 0, closeTime?.getTime() ?? 0));
    if (stoppedAt.size >= BATCH.stopped) break;
  }
  if (stoppedAt.size === 0) return;
  const tasks = await drivenTasks(line)
    .select('sweptAt')
    .where('id', 'in', [...stoppedAt.keys()])
    .execute();
  await reconcileAll(
    line,
    tasks.filter(({ id, sweptAt }) => sweptAt < Number(stoppedAt.get(id)) + OWED_AFTER_MS),
    true,
  );
}

/** Tasks with work or a deadline long due. One that stays so, for want of a worker, is rung ever more rarely. */
async function checkAsleep(line: Line, patienceMs: number): Promise<void> {
  const now = line.ledger.now();
  const tasks = await drivenTasks(line)
    .where('wakeAt', '<', now - patienceMs)
    .where((where) => where(where(where('sweptAt', '*', 2), '-', where.ref('wakeAt')), '<', now))
    .orderBy('sweptAt')
    .limit(BATCH.asleep)
    .execute();
  await reconcileAll(line, tasks, true);
}

/** Every open task in turn, which needs no help from Temporal's search. */
async function checkRound(line: Line): Promise<void> {
  const due = drivenTasks(line).where('sweptAt', '<', line.ledger.now() - RECHECK_AFTER_MS);
  await reconcileAll(line, await due.orderBy('sweptAt').limit(BATCH.round).execute(), false);
}

function checkOwed(line: Line): Promise<void> {
  return deliverOwed(line, { from: 0, to: line.ledger.now() - OWED_AFTER_MS }, BATCH.owed);
}

const CHORES = [
  checkOwed,
  checkStopped,
  checkUnwoken,
  checkUnserved,
  checkAsleep,
  checkRound,
  checkNotifications,
  failStranded,
  pruneNotifications,
];

/** Delivers what a crash left over, and finds terminated and sleeping tasks. */
export function sweep(line: Line, patienceMs: number): Promise<void> {
  return runChores(line.log, 'sweep', CHORES, line, patienceMs);
}

export function createSweepActivities(line: Line, patienceMs: number): SweepActivities & GiveUpActivities {
  return { ...createGiveUpActivities(line), sweep: () => guarded(line.log, {}, () => sweep(line, patienceMs)) };
}
