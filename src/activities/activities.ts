import { Context } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/common';
import type { Logger } from '../config/log.ts';
import { codeOf, hasName, messageOf } from '../domain/errors.ts';
import type { Answer, News, Next, SweepActivities, Target, TaskActivities } from '../domain/protocol.ts';
import { hearNews } from '../ledger/task/news.ts';
import { changeTask } from '../ledger/task/transaction.ts';
import type { Line } from '../signals/line.ts';
import { sweep } from '../signals/sweep.ts';
import { decide } from './decide.ts';
import { operate } from './operate.ts';
import { propose } from './propose.ts';
import { read } from './read.ts';
import type { ServedAgent } from './served-agent.ts';
import { verify } from './verify.ts';

export const HEARTBEAT_EVERY_MS = 400;

/** The edge to Temporal: heartbeats while the work runs, and lets no error's text into history. */
async function guarded<Result>(log: Logger, work: () => Promise<Result>): Promise<Result> {
  const activity = Context.current();
  const heartbeat = activity.info.isLocal ? undefined : setInterval(() => activity.heartbeat(), HEARTBEAT_EVERY_MS);
  try {
    return await work();
  } catch (error) {
    const { activityType, workflowExecution } = activity.info;
    const fields = { taskId: workflowExecution?.workflowId, activity: activityType, cause: messageOf(error) };
    if (hasName(error, 'Interrupted'))
      throw ApplicationFailure.retryable('The activity was interrupted.', 'interrupted');
    log.error(fields, 'An activity failed, and will be tried again');
    throw ApplicationFailure.retryable(
      "The activity failed. The worker's log has the cause.",
      codeOf(error) ?? 'internal',
    );
  } finally {
    clearInterval(heartbeat);
  }
}

async function advance({ ledger }: ServedAgent, taskId: string, news: News): Promise<Next> {
  try {
    return (await changeTask(ledger, taskId, (change) => hearNews(change, news))).next;
  } catch (error) {
    // Somebody started the workflow in Temporal, with no task behind it.
    if (codeOf(error) === 'not_found') return { do: 'end', status: 'not_found' };
    throw error;
  }
}

export function createTaskActivities(served: ServedAgent): TaskActivities {
  const activity =
    <Args extends unknown[]>(work: (served: ServedAgent, ...args: Args) => Promise<Next>) =>
    async (...args: Args): Promise<Answer> => {
      const next = await guarded(served.log, () => work(served, ...args));
      return 'queue' in next && next.queue !== served.queue ? { do: 'move', queue: next.queue } : next;
    };
  return {
    advance: activity(advance),
    decide: activity(decide),
    read: activity(read),
    propose: activity(propose),
    execute: activity((agent, target: Target) => operate(agent, 'execute', target)),
    verify: activity(verify),
    undo: activity((agent, target: Target) => operate(agent, 'undo', target)),
  };
}

export function createSweepActivities(line: Line, patienceMs: number): SweepActivities {
  return { sweep: () => guarded(line.log, () => sweep(line, patienceMs)) };
}
