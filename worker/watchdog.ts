import { EndStatus } from '../domain/words.ts';
import { raiseAlert } from '../ledger/alerts/alerts.ts';
import type { Line } from '../ledger/outbox/line.ts';
import { fewAtATime, tryTemporal } from '../ledger/outbox/outbox.ts';
import { reconcile } from '../ledger/outbox/reconcile.ts';
import type { TaskChange } from '../ledger/tasks/change.ts';
import { changeTask } from '../ledger/tasks/transaction.ts';

const BATCH = 100;

function rouseAll(
  line: Line,
  tasks: readonly { id: string }[],
  work: (change: TaskChange) => void | Promise<void>,
): Promise<void> {
  return fewAtATime(tasks, ({ id }) =>
    tryTemporal(line, id, async () => {
      await changeTask(line.ledger, id, work);
      await reconcile(line, id);
    }),
  );
}

/** Rings, and alerts on, each task whose prerequisites ended a while ago and whose workflow has not woken. */
export async function checkUnwoken(line: Line, patienceMs: number): Promise<void> {
  const { db } = line.ledger.store;
  const before = line.ledger.now() - patienceMs;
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
    .limit(BATCH)
    .execute();
  await rouseAll(line, tasks, async (change) => {
    if (change.task.sleep !== 'unblocked') return;
    await raiseAlert(change, {
      kind: 'asleep',
      occasion: 'unblocked',
      message: 'Its prerequisites have ended, and it has not woken.',
    });
  });
}

/** Suspends the tasks that have work due for a version of which no worker has been seen. None moves to another. */
export async function checkUnserved(line: Line, patienceMs: number): Promise<void> {
  const before = line.ledger.now() - patienceMs;
  const tasks = await line.ledger.store.db
    .selectFrom('tasks')
    .innerJoin('agents', 'agents.fingerprint', 'tasks.fingerprint')
    .select('tasks.id')
    .where('agents.seenAt', '<', before)
    .where('tasks.wakeAt', '<', before)
    .where('tasks.isUnserved', '=', 0)
    .where('tasks.ending', 'is', null)
    .limit(BATCH)
    .execute();
  await rouseAll(line, tasks, ({ task }) => {
    task.isUnserved = 1;
  });
}
