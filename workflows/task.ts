import {
  CancellationScope,
  condition,
  continueAsNew,
  makeContinueAsNewFunc,
  patched,
  workflowInfo,
} from '@temporalio/workflow';
import type { Answer, Progress, Work } from '../domain/protocol.ts';
import { advance, perform } from './calls.ts';
import { Doorbell } from './doorbell.ts';
import { spawn } from './spawn.ts';

/**
 * A worker that takes over from a dead one replays the runs of all its tasks at once. If that outlasts their workflow
 * tasks, each is timed out and replayed again, and none gets on. So runs are kept short, which costs little without state.
 */
const EVENTS_PER_RUN = 150;
/** Local activities are not counted as events until their workflow task ends. */
const MOVES_PER_RUN = 40;
const STEPS_PER_RUN = 250;
/** Temporal holds back the successor of a run that was shorter than this. */
const SHORTEST_RUN_MS = 1000;
const PAUSE_AFTER_FAILURE_MS = 1000;

/** Asks the store what comes next. */
type Look = (spawned?: string) => Promise<Answer>;

/** A decision changes nothing, so it is abandoned as soon as a signal shows that it is no longer wanted. */
async function decide(
  taskId: string,
  work: Work & Progress,
  doorbell: Doorbell,
  look: Look,
): Promise<Answer | undefined> {
  const scope = new CancellationScope();
  let isOver = false;
  const decision = scope.run(() => perform(taskId, work));
  const over = (): void => {
    isOver = true;
  };
  decision.then(over, over);

  let hasLooked = false;
  while (true) {
    await condition(() => isOver || doorbell.hasRung);
    // An answer that crossed with a look may be older than it.
    if (isOver) return decision.then((next) => (hasLooked ? undefined : next));
    const next = await look();
    hasLooked = true;
    // The decision has been stored, and its activity may be carrying on with the call. That is seen through.
    if (Number(next.steps) > Number(work.steps)) return decision.then(() => undefined);
    if (next.do !== 'decide' || next.at !== work.at) {
      scope.cancel();
      return next;
    }
  }
}

function isLong(moves: number, steps: number): boolean {
  const { continueAsNewSuggested, historyLength, runStartTime } = workflowInfo();
  const isFull = historyLength >= EVENTS_PER_RUN || moves >= MOVES_PER_RUN;
  const isOldEnough = Date.now() - runStartTime.getTime() >= SHORTEST_RUN_MS;
  // A run from before these two limits has to replay as it ran.
  return continueAsNewSuggested || steps >= STEPS_PER_RUN || (isFull && isOldEnough && patched('short-runs'));
}

async function run(taskId: string, doorbell: Doorbell): Promise<string> {
  const look: Look = (spawned) => doorbell.report((news) => advance(taskId, { ...news, spawned }));
  let next: Answer | undefined;
  let firstStep: number | undefined;

  for (let moves = 0; ; moves += 1) {
    while (!next || doorbell.hasRung) next = await look();
    if (next.do === 'end') return next.status;

    if (next.do === 'move') return makeContinueAsNewFunc<typeof task>({ taskQueue: next.queue })(taskId);
    firstStep ??= next.steps;
    if (isLong(moves, Number(next.steps) - Number(firstStep))) return continueAsNew<typeof task>(taskId);

    if (next.do === 'wait') {
      await condition(() => doorbell.hasRung, next.ms);
      next = undefined;
      continue;
    }
    if (next.do === 'spawn') {
      await spawn(next);
      next = await look(next.taskId);
      continue;
    }
    try {
      next = await (next.do === 'decide' ? decide(taskId, next, doorbell, look) : perform(taskId, next));
    } catch {
      // A reset or an outage failed the activity. Whatever it had done is in the store.
      next = { do: 'wait', ms: PAUSE_AFTER_FAILURE_MS };
    }
  }
}

/**
 * One task. The store says what comes next: decide, read, propose, execute, verify, undo, spawn, wait or end. This does it,
 * and keeps no state of its own, so a reset, a new run or a forged signal cannot make it do anything else.
 */
export async function task(taskId: string): Promise<string> {
  const doorbell = new Doorbell();
  // A cancellation in Temporal is news for the store, which then has this workflow settle and undo.
  return CancellationScope.nonCancellable(() => run(taskId, doorbell));
}
