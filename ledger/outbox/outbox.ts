import { isGrpcServiceError } from '@temporalio/client';
import { hasName, messageOf } from '../../domain/errors.ts';
import { isOutage } from '../store/store.ts';
import type { BellRow } from '../store/tables.ts';
import { changeTask } from '../tasks/transaction.ts';
import type { Line } from './line.ts';
import { reconcile } from './reconcile.ts';
import { markDelivered, signalRun, startRun } from './runs.ts';

/** A caller is not kept waiting longer for Temporal. The duty is stored, and the sweep will carry it out. */
const DELIVERY_MS = 3000;
const AT_ONCE = 8;

async function send(line: Line, bell: BellRow): Promise<void> {
  try {
    await (bell.signal === 'start' ? startRun(line, bell.taskId, 'first') : signalRun(line, bell));
  } catch (error) {
    if (!hasName(error, 'WorkflowNotFoundError') && !hasName(error, 'WorkflowExecutionAlreadyStartedError'))
      throw error;
    await reconcile(line, bell.taskId);
  }
}

/**
 * Runs `work` against Temporal for one task. A failure is logged and not thrown, since the sweep tries again. It says
 * false if the next task would fare no better.
 */
export async function tryTemporal(line: Line, taskId: string, work: () => Promise<void>): Promise<boolean> {
  const { ledger, temporal, log } = line;
  try {
    await temporal.withDeadline(Date.now() + DELIVERY_MS, work);
    return true;
  } catch (error) {
    log.warn({ taskId, cause: messageOf(error) }, 'Temporal could not be told; the sweep will try again');
    if (isOutage(error) || isGrpcServiceError(error) || isGrpcServiceError((error as Error).cause)) return false;
    // The fault is the task's own, so it goes to the back of the sweep's line.
    const passed = ledger.store.db.updateTable('tasks').set({ sweptAt: ledger.now() }).where('id', '=', taskId);
    return passed.execute().then(
      () => true,
      () => false,
    );
  }
}

/** Carries out one duty to start or signal. Says whether it is done. */
function deliver(line: Line, bell: BellRow): Promise<boolean> {
  return tryTemporal(line, bell.taskId, async () => {
    await send(line, bell);
    await markDelivered(line, bell);
  });
}

/** For a task that another change has stopped or held: that shows in its status even while none of its workers runs. */
async function refreshAndDeliver(line: Line, bell: BellRow): Promise<boolean> {
  const refresh = async (): Promise<void> => void (await changeTask(line.ledger, bell.taskId, () => {}));
  return (await tryTemporal(line, bell.taskId, refresh)) && deliver(line, bell);
}

/** Works through items a few at a time, and stops once a whole batch has failed. */
export async function fewAtATime<Item>(items: readonly Item[], work: (item: Item) => Promise<boolean>): Promise<void> {
  for (let from = 0; from < items.length; from += AT_ONCE) {
    const done = await Promise.all(items.slice(from, from + AT_ONCE).map(work));
    if (!done.includes(true)) return;
  }
}

/** Delivers the duties that were recorded within a span of time and are still owed. */
export async function deliverOwed(line: Line, span: { from: number; to: number }, limit: number): Promise<void> {
  const bells = await line.ledger.store.db
    .selectFrom('bells')
    .selectAll()
    .where('deliveredAt', 'is', null)
    .where('createdAt', '>=', span.from)
    .where('createdAt', '<=', span.to)
    .orderBy('createdAt')
    .limit(limit)
    .execute();
  await fewAtATime(bells, (bell) => refreshAndDeliver(line, bell));
}

/** Has the ledger carry out each change's duties as soon as it has committed. */
export function connectLine(line: Line): Line {
  line.ledger.announce = (bells, from) =>
    fewAtATime(bells, (bell) =>
      (bell.signal === 'control' && bell.taskId !== from ? refreshAndDeliver : deliver)(line, bell),
    );
  return line;
}
