import { newId } from '../../domain/ids.ts';
import type { News, ReceivedSignal } from '../../domain/protocol.ts';
import { recordSignedVote } from '../approvals/signed.ts';
import { acknowledgeWake } from '../teams/advance.ts';
import { acknowledgeStart, moveStart } from '../teams/family.ts';
import type { TaskChange } from './change.ts';
import { endTask } from './ending.ts';

/** Marks a signal as heard, or says why it means nothing. */
async function whyIgnored({ tx, task, now }: TaskChange, { signal, ref }: ReceivedSignal): Promise<string | undefined> {
  if (ref === null) return 'no_record';
  const thisRow = { taskId: task.id, signal, ref };
  const received = await tx
    .selectFrom('bells')
    .select('heardAt')
    .where((where) => where.and(thisRow))
    .executeTakeFirst();
  if (!received) return 'no_record';
  if (received.heardAt !== null) return 'repeated';
  await tx
    .updateTable('bells')
    .set({ heardAt: now })
    .where((where) => where.and(thisRow))
    .execute();
  return undefined;
}

/** Stopping a workflow in Temporal stops its task, as a cancellation does. */
export function stopFromTemporal(change: TaskChange, how: string): void {
  const code = how === 'cancelled' ? 'cancelled' : 'terminated';
  const error = { code, message: `The task's workflow was ${how} in Temporal.`, retryable: code === 'terminated' };
  endTask(change, { status: 'cancelled', error, keep: false });
}

/** Records what the workflow was sent. A signal has no authority of its own: only a signed vote can change anything. */
export async function recordSignals(change: TaskChange, news: News): Promise<void> {
  change.task.hasRun = 1;
  change.task.isUnserved = 0;
  await acknowledgeStart(change);
  acknowledgeWake(change);
  if (news.spawned) await moveStart(change, news.spawned, ['pending'], 'launched');
  // The outbox finds out whose workflow has the ID, and starts the child under another if need be.
  if (news.spawned && news.wasRefused) change.signal('wake', newId('wake'), news.spawned);
  if (news.cancelled) stopFromTemporal(change, 'cancelled');
  for (const received of news.signals) {
    if (received.vote !== undefined) {
      await recordSignedVote(change, received.vote);
      continue;
    }
    const reason = await whyIgnored(change, received);
    if (reason)
      change.note('signal.ignored', { signal: received.signal, reason }, { ref: change.sealText(received.ref ?? '') });
  }
}
