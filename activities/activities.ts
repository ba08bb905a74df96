import { setTimeout as sleep, setImmediate as yieldToOthers } from 'node:timers/promises';
import { Context } from '@temporalio/activity';
import { LRUCache } from 'lru-cache';
import { codeOf, PalierError } from '../domain/errors.ts';
import { operationIdOf, undoIdOf } from '../domain/ids.ts';
import type { Answer, News, Next, Target, TaskActivities, Work, WorkKind } from '../domain/protocol.ts';
import { CALLS_PER_ACTIVITY } from '../domain/protocol.ts';
import { spanOf } from '../domain/traces.ts';
import { agentName } from '../domain/words.ts';
import { beginTrace, under } from '../integrations/otel/spans.ts';
import { PALIER } from '../ledger/ledger.ts';
import { unlessDamaged } from '../ledger/payloads.ts';
import { isOutage } from '../ledger/store/store.ts';
import type { StepRow } from '../ledger/store/task-rows.ts';
import { advance } from '../ledger/tasks/advance.ts';
import type { TaskChange } from '../ledger/tasks/change.ts';
import { countLostWorker, lostWorkersOf, noteCalling, RUNS_APART_AFTER } from '../ledger/tasks/lost-workers.ts';
import { recordSignals } from '../ledger/tasks/signals.ts';
import { isDue } from '../ledger/tasks/steps.ts';
import { type Changed, changeTask } from '../ledger/tasks/transaction.ts';
import { type Begin, operate, propose, read, verify } from './calls.ts';
import { decide } from './decide.ts';
import {
  type Call,
  guarded,
  type HeadStart,
  type LogIds,
  QUICK_MS,
  type Recording,
  type ServedAgent,
} from './invoke.ts';
import type { Isolation } from './isolation.ts';

// An activity takes turns between a transaction and a call of the user's code. A round trip through Temporal costs
// several times what a quick call does, so the transaction that ends one piece of work begins the next, as long as that
// is quick. A retry of the activity asks the store what is left. A write and its undo always get an activity of their own.

/** An activity takes on no further work this long after its own, so that its workflow soon hears signals again. */
const TURN_MS = 1000;
const MAX_PIECES = 20;
/** How long an answer that exists only in this process is held for the store to come back. */
const KEEP_ANSWER_MS = 3_600_000;

const BEGIN: Record<WorkKind, Begin> = { decide, read, propose, verify, execute: operate, undo: operate };

/** The IDs for an activity's log lines follow from its work, so no query is needed. */
function idsOf(taskId: string, { do: action, at }: Pick<Work, 'do' | 'at'>): LogIds {
  const operationId = action === 'decide' || action === 'read' ? undefined : operationIdOf(taskId, at);
  const step = action === 'decide' ? undefined : at;
  return { taskId, step, operationId: operationId && action === 'undo' ? undoIdOf(operationId) : operationId };
}

/** What one worker remembers of the work that it has done. */
interface Memory {
  /** The kinds of work, each with its tool, whose calls were quick the last time. */
  wasQuick: Set<string>;
  /** The tasks for which a call has returned in this process. */
  survived: LRUCache<string, true>;
}

/** One attempt of one activity. */
class Activity {
  /** It has stopped short of work that has to run apart from others. */
  needsIsolation = false;
  readonly #served: ServedAgent;
  readonly #memory: Memory;
  readonly #ids: LogIds;
  readonly #taskId: string;
  readonly #context = Context.current();
  readonly #startedAt = performance.now();
  /** When it took on the first work that was not its own. */
  #carriedOnAt: number | undefined;
  #pieces = 0;
  #piece = { name: '', ms: 0 };
  #isApart = false;
  #isWatched = false;
  #traceparent: string | null = null;

  constructor(served: ServedAgent, memory: Memory, ids: LogIds & { taskId: string }) {
    this.#served = served;
    this.#memory = memory;
    this.#ids = ids;
    this.#taskId = ids.taskId;
  }

  async run(action: WorkKind, at: number, isApart: boolean): Promise<Next> {
    this.#isApart = isApart;
    let { result: call, next } = await this.#transact((change, due) => this.#beginOwn(change, due, action, at));
    try {
      while (call) {
        const recording = await this.#make(call);
        ({ result: call, next } = await (call.isKept ? this.#persist(recording) : this.#transact(recording)));
      }
      return next;
    } catch (error) {
      // This worker is alive, and must not be counted as lost.
      if (this.#isWatched)
        await changeTask(this.#served.ledger, this.#taskId, (change) => noteCalling(change, undefined)).catch(() => {});
      throw error;
    }
  }

  async #make(call: Call): Promise<Recording> {
    const from = performance.now();
    const span = this.#served.tracer && spanOf({ id: this.#taskId, traceparent: this.#traceparent }, call.span);
    const recording = await under(span, () => call.make());
    this.#piece.ms += performance.now() - from;
    this.#memory.wasQuick[this.#piece.ms < QUICK_MS ? 'add' : 'delete'](this.#piece.name);
    this.#memory.survived.set(this.#taskId, true);
    // SQLite answers at once, so nothing else in this process would get a turn.
    if (this.#pieces > 2) await yieldToOthers();
    return recording;
  }

  /** Work for another version, or for a newer registration of this one, is left to others. */
  async #beginOwn(change: TaskChange, due: Next, action: WorkKind, at: number): Promise<Call | undefined> {
    const { manifest, queue } = this.#served;
    if (!change.rights.agent(manifest.fingerprint).isCurrent) {
      throw new PalierError('fingerprint_changed', `This worker's ${agentName(manifest)} is out of date. Restart it.`);
    }
    if (!('queue' in due) || due.queue !== queue) return undefined;
    // The last attempt may have died in work that it had carried on with, so the loss counts for whatever is due.
    if (!this.#isApart && (await countLostWorker(change, this.#context.info.attempt > 1))) return undefined;
    if (!isDue(due, action, at)) return undefined;
    this.needsIsolation = !this.#isApart && lostWorkersOf(change) >= RUNS_APART_AFTER;
    return this.needsIsolation ? undefined : this.#begin(change, due);
  }

  #begin(change: TaskChange, work: Work, ahead?: HeadStart): Promise<Call | undefined> {
    if (this.#pieces++ === 1) this.#carriedOnAt = performance.now();
    this.#piece = { name: `${work.do} ${work.label}`, ms: 0 };
    Object.assign(this.#ids, idsOf(this.#taskId, work));
    const gathered = ahead?.seq === work.at ? ahead.gathered : undefined;
    return BEGIN[work.do](this.#served, change, change.openStep as StepRow, gathered);
  }

  /** Whether this activity should do the work itself. */
  #fits(change: TaskChange, work: Work): boolean {
    const { info, cancellationSignal } = this.#context;
    const { manifest, queue } = this.#served;
    const now = performance.now();
    const needsMs = work.timeoutMs * (work.do === 'decide' ? 1 : CALLS_PER_ACTIVITY);
    if (work.queue !== queue || !change.rights.agent(manifest.fingerprint).isCurrent) return false;
    if (cancellationSignal.aborted || now - this.#startedAt + needsMs + TURN_MS > info.startToCloseTimeoutMs)
      return false;
    if (this.#pieces >= MAX_PIECES || now - (this.#carriedOnAt ?? now) > TURN_MS) return false;
    if (lostWorkersOf(change) > 0) return false;
    if (work.heartbeatMs === undefined) return true;
    // Work that was quick may yet hang, so it goes only into an activity that heartbeats.
    const changesNothing = work.do === 'read' || work.do === 'propose' || work.do === 'verify';
    return !info.isLocal && changesNothing && this.#memory.wasQuick.has(`${work.do} ${work.label}`);
  }

  async #carryOn(change: TaskChange, ahead: HeadStart | undefined): Promise<Call | undefined> {
    change.actor = PALIER;
    const due = await advance(change);
    if (!('queue' in due) || !this.#fits(change, due)) return undefined;
    return (await this.#begin(change, due, ahead)) ?? this.#carryOn(change, undefined);
  }

  #transact(recording: Recording): Promise<Changed<Call | undefined>> {
    return changeTask(this.#served.ledger, this.#taskId, async (change, due) => {
      const then = await recording(change, due);
      // A damaged value that the next work needs must not undo the record of this one. Its own activity meets it again.
      const call = then && 'make' in then ? then : await unlessDamaged(() => this.#carryOn(change, then));
      // Temporal runs a lost local activity again as if for the first time.
      const mayBeRetry = this.#context.info.isLocal && !this.#memory.survived.has(this.#taskId);
      noteCalling(change, call?.name, mayBeRetry);
      this.#isWatched ||= change.task.calling !== null;
      this.#traceparent = change.task.traceparent;
      return call;
    });
  }

  async #persist(recording: Recording): Promise<Changed<Call | undefined>> {
    const giveUpAt = performance.now() + KEEP_ANSWER_MS;
    for (let pauseMs = 100; ; pauseMs = Math.min(2 * pauseMs, 2000)) {
      try {
        return await this.#transact(recording);
      } catch (error) {
        if (!isOutage(error) || performance.now() > giveUpAt || this.#context.cancellationDetails?.workerShutdown)
          throw error;
        await sleep(pauseMs);
      }
    }
  }
}

async function look({ ledger, tracer }: ServedAgent, taskId: string, news: News): Promise<Next> {
  const record = (change: TaskChange): Promise<void> => {
    if (tracer && change.task.endedAt === null) change.task.traceparent ??= beginTrace(tracer, change.task);
    return recordSignals(change, news);
  };
  try {
    return (await changeTask(ledger, taskId, record)).next;
  } catch (error) {
    // Somebody started the workflow in Temporal, with no task behind it.
    if (codeOf(error) === 'not_found') return { do: 'end', status: 'not_found' };
    throw error;
  }
}

/** `isolation` is shared by all the agents of a process. */
export function createTaskActivities(
  served: ServedAgent,
  isolation: Pick<Isolation, 'together' | 'apart'>,
): TaskActivities {
  const memory: Memory = { wasQuick: new Set(), survived: new LRUCache({ max: 10_000 }) };
  const answer = (next: Next): Answer =>
    'queue' in next && next.queue !== served.queue
      ? { do: 'move', queue: next.queue, steps: next.steps, labels: next.labels }
      : next;

  const activityFor = (action: WorkKind) => (target: Target) => {
    const ids = { ...idsOf(target.taskId, { do: action, at: target.at }), taskId: target.taskId };
    return guarded(served.log, ids, async () => {
      const activity = new Activity(served, memory, ids);
      const next = await isolation.together(() => activity.run(action, target.at, false));
      return answer(
        activity.needsIsolation ? await isolation.apart(() => activity.run(action, target.at, true)) : next,
      );
    });
  };
  return {
    advance: async (taskId, news) => answer(await guarded(served.log, { taskId }, () => look(served, taskId, news))),
    decide: activityFor('decide'),
    read: activityFor('read'),
    propose: activityFor('propose'),
    execute: activityFor('execute'),
    verify: activityFor('verify'),
    undo: activityFor('undo'),
  };
}
