import { setImmediate as yieldToOthers } from 'node:timers/promises';
import { codeOf } from '../domain/errors.ts';
import { operationIdOf, undoIdOf } from '../domain/ids.ts';
import type { Action, Answer, News, Next, Target, TaskActivities } from '../domain/protocol.ts';
import type { Job } from '../ledger/tasks/job.ts';
import { hearNews } from '../ledger/tasks/news.ts';
import { changeTask } from '../ledger/tasks/transaction.ts';
import type { Piece, Turn } from './carry-on.ts';
import { Pace } from './carry-on.ts';
import { decide } from './decide.ts';
import type { LogIds } from './guarded.ts';
import { guarded } from './guarded.ts';
import type { Deciding, Onward } from './head-start.ts';
import { operate } from './operate.ts';
import { propose } from './propose.ts';
import { read, runRead } from './read.ts';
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

const WORK: Record<Action, (served: ServedAgent, target: Deciding) => Promise<Onward>> = {
  decide,
  read,
  propose,
  verify,
  execute: (served, target) => operate(served, 'execute', target),
  undo: (served, target) => operate(served, 'undo', target),
};

export function createTaskActivities(served: ServedAgent): TaskActivities {
  const pace = new Pace();
  const answer = (next: Next): Answer =>
    'queue' in next && next.queue !== served.queue ? { do: 'move', queue: next.queue, steps: next.steps } : next;

  const activity = (action: Action) => (target: Target) => {
    const { taskId } = target;
    const ids: LogIds = { taskId };
    const turn: Turn = { startedAt: performance.now(), pieces: 0 };
    const fits = (next: Next): boolean => 'queue' in next && next.queue === served.queue && pace.fits(next, turn);
    const perform = (work: Piece & { claimed?: Job }): Promise<Onward> => {
      const { at, claimed } = work;
      if (turn.pieces++ === 1) turn.carriedOnAt = performance.now();
      Object.assign(ids, { step: undefined, operationId: undefined }, idsOf(work.do, { taskId, at }));
      const logged = { ...served, log: served.log.child(ids) };
      return pace.time(work, () => (claimed ? runRead(logged, claimed) : WORK[work.do](logged, { taskId, at, fits })));
    };
    return guarded(served.log, ids, async () => {
      let next = await perform({ do: action, at: target.at, label: target.label ?? '' });
      while ('queue' in next && (next.claimed || fits(next))) {
        // SQLite answers at once, so nothing else in this process would get a turn. An allowed read does not wait.
        if (!next.claimed) await yieldToOthers();
        next = await perform(next);
      }
      return answer(next);
    });
  };
  return {
    advance: async (taskId, news) => answer(await guarded(served.log, { taskId }, () => advance(served, taskId, news))),
    decide: activity('decide'),
    read: activity('read'),
    propose: activity('propose'),
    execute: activity('execute'),
    verify: activity('verify'),
    undo: activity('undo'),
  };
}
