import { proxyActivities } from '@temporalio/workflow';
import type { UpkeepActivities } from '../domain/protocol.ts';

/** Started by a Schedule, for the chores that can wait a minute. What one run leaves undone, the next finds. */
export async function upkeep(): Promise<void> {
  const options = { startToCloseTimeout: '4m', heartbeatTimeout: '10s', retry: { maximumAttempts: 1 } } as const;
  await proxyActivities<UpkeepActivities>(options).upkeep();
}
