import { messageOf } from '../domain/errors.ts';
import { taskIdOf, taskQueueOf } from '../domain/ids.ts';
import { TASK_WORKFLOW } from '../domain/protocol.ts';
import { EndStatus } from '../domain/words.ts';
import { raiseAlert } from '../ledger/alerts/alerts.ts';
import { closeSettledAlerts } from '../ledger/alerts/closing.ts';
import { forgetOutages } from '../ledger/operations/outages.ts';
import type { Services } from '../ledger/outbox/outbox.ts';
import { deliverOutbox, fewAtATime, reconcile, tryTemporal } from '../ledger/outbox/outbox.ts';
import type { TaskChange } from '../ledger/tasks/change.ts';
import { changeTask } from '../ledger/tasks/transaction.ts';
import { checkNotifications, failStranded, pruneNotifications } from './notifications.ts';

/** Runs each chore in turn. One's failure is logged under its name, and stops no other. */
export async function runChores(
  services: Services,
  round: 'sweep' | 'upkeep',
  chores: readonly ((services: Services, patienceMs: number) => Promise<unknown>)[],
  patienceMs = 0,
): Promise<void> {
  for (const chore of chores) {
    await chore(services, patienceMs).catch((error: unknown) => {
      services.log.warn({ chore: chore.name, cause: messageOf(error) }, `A chore of the ${round} failed`);
    });
  }
}

function wakeAll(
  services: Services,
  tasks: readonly { id: string }[],
  work: (change: TaskChange) => void | Promise<void>,
): Promise<void> {
  return fewAtATime(tasks, ({ id }) =>
    tryTemporal(services, id, async () => {
      await changeTask(services.ledger, id, work);
      await reconcile(services, id);
    }),
  );
}

/** Signals, and alerts on, each task whose prerequisites ended a while ago and whose workflow has not woken. */
async function checkUnwoken(services: Services, patienceMs: number): Promise<void> {
  const { db } = services.ledger.store;
  const before = services.ledger.now() - patienceMs;
  const tasks = await db
    .selectFrom('tasks')
    .select('id')
    .where('sleep', 'in', ['blocked', 'unblocked'])
    .where('status', 'in', ['blocked', 'running'])
    .where('sweptAt', '<', before)
    .where((where) => {
      const recentOrOpen = where
        .selectFrom('awaits')
        .innerJoin('tasks as prerequisite', 'prerequisite.id', 'awaits.onId')
        .select('awaits.onId')
        .whereRef('awaits.taskId', '=', 'tasks.id')
        .where((is) =>
          is('prerequisite.status', 'not in', EndStatus.options).or('prerequisite.updatedAt', '>', before),
        );
      return where.not(where.exists(recentOrOpen));
    })
    .limit(BATCH.asleep)
    .execute();
  await wakeAll(services, tasks, async (change) => {
    if (change.task.sleep !== 'unblocked') return;
    await raiseAlert(change, {
      kind: 'asleep',
      occasion: 'unblocked',
      message: 'Its prerequisites have ended, and it has not woken.',
    });
  });
}

/** Suspends the tasks that have work due for a version of which no worker has been seen. None moves to another. */
async function checkUnserved(services: Services, patienceMs: number): Promise<void> {
  const before = services.ledger.now() - patienceMs;
  const tasks = await services.ledger.store.db
    .selectFrom('tasks')
    .innerJoin('agents', 'agents.fingerprint', 'tasks.fingerprint')
    .select('tasks.id')
    .where('agents.seenAt', '<', before)
    .where('tasks.wakeAt', '<', before)
    .where('tasks.isUnserved', '=', 0)
    .where('tasks.ending', 'is', null)
    .limit(BATCH.asleep)
    .execute();
  await wakeAll(services, tasks, ({ task }) => {
    task.isUnserved = 1;
  });
}

/** A duty younger than this is probably being carried out by whoever recorded it. */
const OWED_AFTER_MS = 2000;
const RECHECK_AFTER_MS = 60_000;
/** How far back to look for stopped workflows. Older ones are found by the slower round. */
const STOPPED_WITHIN_MS = 5 * 60_000;
const LIST_MS = 10_000;
const BATCH = { owed: 1000, stopped: 1000, asleep: 100, round: 25 };

function reconcileAll(services: Services, tasks: readonly { id: string }[], wake: boolean): Promise<void> {
  return fewAtATime(tasks, ({ id }) => tryTemporal(services, id, () => reconcile(services, id, { wake })));
}

function drivenTasks({ ledger }: Services) {
  return ledger.store.db.selectFrom('tasks').select('id').where('wakeAt', 'is not', null);
}

/** Tasks of which a run was lately terminated. A reset terminates one too, and its successor may need waking. */
async function checkStopped(services: Services): Promise<void> {
  const since = new Date(services.ledger.store.clock.now() - STOPPED_WITHIN_MS).toISOString();
  const query = `WorkflowType = '${TASK_WORKFLOW}' AND ExecutionStatus IN ('Terminated', 'Failed', 'TimedOut') AND CloseTime > '${since}'`;
  const stoppedAt = new Map<string, number>();
  await services.temporal.withDeadline(Date.now() + LIST_MS, async () => {
    for await (const { workflowId, taskQueue, closeTime } of services.temporal.workflow.list({ query })) {
      if (!taskQueue.startsWith(taskQueueOf(services.ledger.storeId, ''))) continue;
      const id = taskIdOf(workflowId);
      stoppedAt.set(id, Math.max(stoppedAt.get(id) ?? 0, closeTime?.getTime() ?? 0));
      if (stoppedAt.size >= BATCH.stopped) break;
    }
  });
  if (stoppedAt.size === 0) return;
  const tasks = await drivenTasks(services)
    .select('sweptAt')
    .where('id', 'in', [...stoppedAt.keys()])
    .execute();
  await reconcileAll(
    services,
    tasks.filter(({ id, sweptAt }) => sweptAt < Number(stoppedAt.get(id)) + OWED_AFTER_MS),
    true,
  );
}

/** Tasks with work or a deadline long due. One that stays so, for want of a worker, is signalled ever more rarely. */
async function checkAsleep(services: Services, patienceMs: number): Promise<void> {
  const now = services.ledger.now();
  const tasks = await drivenTasks(services)
    .where('wakeAt', '<', now - patienceMs)
    .where((where) => where(where(where('sweptAt', '*', 2), '-', where.ref('wakeAt')), '<', now))
    .orderBy('sweptAt')
    .limit(BATCH.asleep)
    .execute();
  await reconcileAll(services, tasks, true);
}

/**
 * Every open task in turn, which needs no help from Temporal's search. One lost workflow suggests that Temporal has lost
 * its data, so then the round goes on at once for as long as it finds more.
 */
export async function findLostWorkflows(services: Services, recheckAfterMs: number): Promise<void> {
  const startedAt = services.ledger.now();
  let before = startedAt - recheckAfterMs;
  for (let hasLost = true; hasLost; before = startedAt) {
    const due = drivenTasks(services).where('sweptAt', '<', before).orderBy('sweptAt').limit(BATCH.round);
    hasLost = false;
    await fewAtATime(await due.execute(), ({ id }) =>
      tryTemporal(services, id, async () => {
        if (await reconcile(services, id, { wake: false })) hasLost = true;
      }),
    );
  }
}

function checkRound(services: Services): Promise<void> {
  return findLostWorkflows(services, RECHECK_AFTER_MS);
}

function checkOutbox(services: Services): Promise<void> {
  return deliverOutbox(services, { from: 0, to: services.ledger.now() - OWED_AFTER_MS }, BATCH.owed);
}

function closeAlerts({ ledger }: Services): Promise<void> {
  return forgetOutages(ledger).then(() => closeSettledAlerts(ledger));
}

const CHORES = [
  checkOutbox,
  checkStopped,
  checkUnwoken,
  checkUnserved,
  checkAsleep,
  checkRound,
  closeAlerts,
  checkNotifications,
  failStranded,
  pruneNotifications,
];

/** Delivers what a crash left over, and finds terminated and sleeping tasks. */
export function sweep(services: Services, patienceMs: number): Promise<void> {
  return runChores(services, 'sweep', CHORES, patienceMs);
}
