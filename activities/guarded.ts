import { asyncLocalStorage, Context } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/common';
import type { Logger } from '../config/log.ts';
import { codeOf, hasName, messageOf } from '../domain/errors.ts';

export const HEARTBEAT_EVERY_MS = 400;

/** The IDs that every log line about an activity carries. */
export interface LogIds {
  taskId?: string;
  step?: number;
  operationId?: string;
  notificationId?: string;
}

const idsByActivity = new WeakMap<Context, LogIds>();

/** The IDs of an activity. By default, of the one whose code is running, if any is. */
export function logIdsOf(activity: Context | undefined = asyncLocalStorage.getStore()): LogIds {
  return (activity && idsByActivity.get(activity)) ?? {};
}

/** The edge to Temporal: heartbeats while the work runs, and lets no error's text into history. */
export async function guarded<Result>(log: Logger, ids: LogIds, work: () => Promise<Result>): Promise<Result> {
  const activity = Context.current();
  idsByActivity.set(activity, ids);
  const heartbeat = activity.info.isLocal ? undefined : setInterval(() => activity.heartbeat(), HEARTBEAT_EVERY_MS);
  try {
    return await work();
  } catch (error) {
    if (hasName(error, 'Interrupted'))
      throw ApplicationFailure.retryable('The activity was interrupted.', 'interrupted');
    const fields = { ...ids, activity: activity.info.activityType, cause: messageOf(error) };
    log.error(fields, 'An activity failed, and will be tried again');
    throw ApplicationFailure.retryable(
      "The activity failed. The worker's log has the cause.",
      codeOf(error) ?? 'internal',
    );
  } finally {
    clearInterval(heartbeat);
  }
}
