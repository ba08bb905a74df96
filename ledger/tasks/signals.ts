import type { Bell, News } from '../../domain/protocol.ts';
import { acknowledgeWake } from '../teams/advance.ts';
import { acknowledgeStart, moveStart } from '../teams/family.ts';
import type { TaskChange } from './change.ts';
import { endTask } from './ending.ts';

/** Marks a bell as heard, or says why it means nothing. */
async function whyIgnored({ tx, task, now }: TaskChange, { signal, ref }: Bell): Promise<string | undefined> {
  if (ref === null) return 'no_record';
  const thisBell = { taskId: task.id, signal, ref };
  const bell = await tx
    .selectFrom('bells')
    .select('heardAt')
    .where((where) => where.and(thisBell))
    .executeTakeFirst();
  if (!bell) return 'no_record';
  if (bell.heardAt !== null) return 'repeated';
  await tx
    .updateTable('bells')
    .set({ heardAt: now })
    .where((where) => where.and(thisBell))
    .execute();
  return undefined;
}

/** Stopping a workflow in Temporal stops its task, as a cancellation does. */
export function stopFromTemporal(change: TaskChange, how: string): void {
  const code = how === 'cancelled' ? 'cancelled' : 'terminated';
  const error = { code, message: `The task's workflow was ${how} in Temporal.`, retryable: code === 'terminated' };
  endTask(change, { status: 'cancelled', error, keep: false });
}

/** Takes in what the workflow heard. A signal carries no authority: all that it can do is be journaled. */
export async function hearNews(change: TaskChange, news: News): Promise<void> {
  change.task.hasRun = 1;
  change.task.isUnserved = 0;
  await acknowledgeStart(change);
  acknowledgeWake(change);
  if (news.spawned) await moveStart(change, news.spawned, ['pending'], 'launched');
  for (const bell of news.bells) {
    const reason = await whyIgnored(change, bell);
    if (reason)
      change.note('signal.ignored', { signal: bell.signal, reason }, { ref: change.sealText(bell.ref ?? '') });
  }
  if (news.cancelled) stopFromTemporal(change, 'cancelled');
}
