import { proxyActivities } from '@temporalio/workflow';
import type { ChannelActivities, Delivery, GiveUpActivities } from '../domain/protocol.ts';

const STORE_MS = 10_000;
const LONGEST_PAUSE_MS = 15 * 60_000;

/** Sends one notification until its receiver has taken it, or its time is up. */
export async function notify({ id, round, queue, timeoutMs, firstRetryMs, retryForMs }: Delivery): Promise<void> {
  const { deliver } = proxyActivities<ChannelActivities>({
    taskQueue: queue,
    startToCloseTimeout: timeoutMs + STORE_MS,
    scheduleToCloseTimeout: retryForMs,
    retry: { initialInterval: firstRetryMs, maximumInterval: Math.max(firstRetryMs, LONGEST_PAUSE_MS) },
  });
  try {
    await deliver(id);
  } catch {
    await proxyActivities<GiveUpActivities>({ startToCloseTimeout: STORE_MS }).giveUp(id, round);
  }
}
