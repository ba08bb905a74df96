import { setImmediate as yieldToOthers } from 'node:timers/promises';
import { Context } from '@temporalio/activity';
import { codeOf } from '../domain/errors.ts';
import { operationIdOf, undoIdOf } from '../domain/ids.ts';
import type { Answer, News, Next, Target, TaskActivities, Work, WorkKind } from '../domain/protocol.ts';
import { CALLS_PER_ACTIVITY } from '../domain/protocol.ts';
import { recordSignals } from '../ledger/tasks/signals.ts';
import type { Job } from '../ledger/tasks/steps.ts';
import { changeTask } from '../ledger/tasks/transaction.ts';
import { operate, propose, read, runRead, verify } from './calls.ts';
import type { Deciding, NextWork } from './decide.ts';
import { decide } from './decide.ts';
import type { LogIds, ServedAgent } from './invoke.ts';
import { guarded, QUICK_MS, timeInCalls } from './invoke.ts';

// A round trip through Temporal costs several times what a quick call does. So an activity carries on with the work
// that follows its own, as long as that is quick. Each piece has its own transactions all the same, and a retry of the
// activity asks the store what is left. A write and its undo always get an activity of their own.

/** An activity takes on no further work this long after its own, so that its workflow soon hears signals again. */
const TURN_MS = 1000;
const MAX_PIECES = 20;
type Piece = Pick<Work, 'do' | 'at' | 'label'>;

/** How far one activity has got. */
interface Turn {
  startedAt: number;
  /** When it took on the first work that was not its own. */
  carriedOnAt?: number;
  pieces: number;
}

/** What one worker has seen of how long each tool's work takes. */
class Pace {
  readonly #wasQuick = new Set<string>();

  async time(work: Piece, run: () => Promise<Next>): Promise<Next> {
    const key = `${work.do} ${work.label}`;
    const before = timeInCalls();
    const next = await run();
    if (timeInCalls() - before < QUICK_MS) this.#wasQuick.add(key);
    else this.#wasQuick.delete(key);
    return next;
  }

  /** Whether the current activity should do this work itself. */
  fits(work: Work, { startedAt, carriedOnAt, pieces }: Turn): boolean {
    const { info, cancellationSignal } = Context.current();
    const now = performance.now();
    const needsMs = work.timeoutMs * (work.do === 'decide' ? 1 : CALLS_PER_ACTIVITY);
    if (cancellationSignal.aborted || now - startedAt + needsMs + TURN_MS > info.startToCloseTimeoutMs) return false;
    if (pieces >= MAX_PIECES || now - (carriedOnAt ?? now) > TURN_MS) return false;
    if (work.heartbeatMs === undefined) return true;
    // Work that was quick may yet hang, so it goes only into an activity that heartbeats.
    const changesNothing = work.do === 'read' || work.do === 'propose' || work.do === 'verify';
    return !info.isLocal && changesNothing && this.#wasQuick.has(`${work.do} ${work.label}`);
  }
}

async function advance({ ledger }: ServedAgent, taskId: string, news: News): Promise<Next> {
  try {
    return (await changeTask(ledger, taskId, (change) => recordSignals(change, news))).next;
  } catch (error) {
    // Somebody started the workflow in Temporal, with no task behind it.
    if (codeOf(error) === 'not_found') return { do: 'end', status: 'not_found' };
    throw error;
  }
}

/** The IDs for an activity's log lines follow from its arguments, so no query is needed. */
function idsOf(action: WorkKind, { taskId, at }: Target): LogIds {
  if (action === 'decide') return { taskId };
  if (action === 'read') return { taskId, step: at };
  const operationId = operationIdOf(taskId, at);
  return { taskId, step: at, operationId: action === 'undo' ? undoIdOf(operationId) : operationId };
}

const WORK: Record<WorkKind, (served: ServedAgent, target: Deciding) => Promise<NextWork>> = {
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

  const activity = (action: WorkKind) => (target: Target) => {
    const { taskId } = target;
    const ids: LogIds = { taskId };
    const turn: Turn = { startedAt: performance.now(), pieces: 0 };
    const fits = (next: Next): boolean => 'queue' in next && next.queue === served.queue && pace.fits(next, turn);
    const perform = (work: Piece & { claimed?: Job }): Promise<NextWork> => {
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
