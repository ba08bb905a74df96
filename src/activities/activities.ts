import type { GiveUpActivities } from '../domain/delivery.ts';
import { codeOf } from '../domain/errors.ts';
import { operationIdOf, undoIdOf } from '../domain/ids.ts';
import type { Action, Answer, News, Next, SweepActivities, Target, TaskActivities } from '../domain/protocol.ts';
import { hearNews } from '../ledger/task/news.ts';
import { changeTask } from '../ledger/task/transaction.ts';
import type { Line } from '../signals/line.ts';
import { sweep } from '../signals/sweep.ts';
import { decide } from './decide.ts';
import { guarded, type LogIds } from './guarded.ts';
import { createGiveUpActivities } from './notifications/deliver.ts';
import { operate } from './operate.ts';
import { propose } from './propose.ts';
import { read } from './read.ts';
import type { ServedAgent } from './served-agent.ts';
import { verify } from './verify.ts';

async function advance({ ledger }: ServedAgent, taskId: string, news: News): Promise<Next> {
  try {
    return (await changeTask(ledger, taskId, (change) => hearNews(change, news))).next;
  } catch (error) {
    // Somebody started the workflow in Temporal, with no task behind it.
    if (codeOf(error) === 'not_found') return { do: 'end', status: 'not_found' };
    throw error;
  }
}

/** They follow from the activity's own arguments, so no query is needed. */
function idsOf(action: Action, { taskId, at }: Target): LogIds {
  if (action === 'decide') return { taskId };
  if (action === 'read') return { taskId, step: at };
  const operationId = operationIdOf(taskId, at);
  return { taskId, step: at, operationId: action === 'undo' ? undoIdOf(operationId) : operationId };
}

export function createTaskActivities(served: ServedAgent): TaskActivities {
  const answer = async (ids: LogIds, work: (served: ServedAgent) => Promise<Next>): Promise<Answer> => {
    const next = await guarded(served.log, ids, () => work({ ...served, log: served.log.child(ids) }));
    return 'queue' in next && next.queue !== served.queue ? { do: 'move', queue: next.queue } : next;
  };
  const activity = (action: Action, work: (served: ServedAgent, target: Target) => Promise<Next>) => (target: Target) =>
    answer(idsOf(action, target), (agent) => work(agent, target));
  return {
    advance: (taskId, news) => answer({ taskId }, (agent) => advance(agent, taskId, news)),
    decide: activity('decide', decide),
    read: activity('read', read),
    propose: activity('propose', propose),
    execute: activity('execute', (agent, target) => operate(agent, 'execute', target)),
    verify: activity('verify', verify),
    undo: activity('undo', (agent, target) => operate(agent, 'undo', target)),
  };
}

export function createSweepActivities(line: Line, patienceMs: number): SweepActivities & GiveUpActivities {
  return { ...createGiveUpActivities(line), sweep: () => guarded(line.log, {}, () => sweep(line, patienceMs)) };
}
