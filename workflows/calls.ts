import { proxyActivities, proxyLocalActivities } from '@temporalio/workflow';
import { type Answer, CALLS_PER_ACTIVITY, type News, type TaskActivities, type Work } from '../domain/protocol.ts';

/** For the store's work between an activity's calls, and for the quick work that it carries on with. */
const STORE_MS = 120_000;

export function advance(taskId: string, news: News): Promise<Answer> {
  const retry = { initialInterval: 200, maximumInterval: 5000 };
  return proxyLocalActivities<TaskActivities>({
    startToCloseTimeout: STORE_MS,
    retry,
    localRetryThreshold: 1000,
  }).advance(taskId, news);
}

/** Retrying is safe for any work, since an attempt first asks the store what is left to do. */
export function perform(taskId: string, work: Work): Promise<Answer> {
  const options = {
    startToCloseTimeout: work.timeoutMs * CALLS_PER_ACTIVITY + STORE_MS,
    retry: { initialInterval: 100, maximumInterval: 2000, maximumAttempts: 8 },
    summary: work.label,
  };
  const activities =
    work.heartbeatMs === undefined
      ? proxyLocalActivities<TaskActivities>({ ...options, localRetryThreshold: 1000 })
      : proxyActivities<TaskActivities>({ ...options, heartbeatTimeout: work.heartbeatMs });
  return activities[work.do]({ taskId, at: work.at, label: work.label });
}
