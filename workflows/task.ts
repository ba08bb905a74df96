import {
  CancellationScope,
  condition,
  continueAsNew,
  defineSignal,
  makeContinueAsNewFunc,
  patched,
  proxyActivities,
  proxyLocalActivities,
  setCurrentDetails,
  setHandler,
  startChild,
  upsertSearchAttributes,
  workflowInfo,
} from '@temporalio/workflow';
import type {
  Answer,
  Labels,
  News,
  ReceivedSignal,
  Spawn,
  StepCount,
  TaskActivities,
  Work,
} from '../domain/protocol.ts';
import {
  attributesOf,
  CALLS_PER_ACTIVITY,
  SEARCH_ATTRIBUTES,
  SIGNALS,
  signalOf,
  summaryOf,
  TASK_WORKFLOW,
  WORKFLOW_TASK_MS,
} from '../domain/protocol.ts';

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

/** Past this many unread signals, further ones still wake the workflow but are not journaled, unless they are votes. */
const MAX_SIGNALS = 100;

/** Collects signals and a cancellation. Most say only that the store is worth another look. */
export class SignalInbox {
  #signals: ReceivedSignal[] = [];
  #cancelled = false;

  constructor() {
    for (const signal of SIGNALS) {
      setHandler(defineSignal<[unknown]>(signal), (payload) => {
        const received = signalOf(signal, payload);
        if (received.vote || this.#signals.length < MAX_SIGNALS) this.#signals.push(received);
      });
    }
    CancellationScope.current().cancelRequested.catch(() => {
      this.#cancelled = true;
    });
  }

  get hasSignals(): boolean {
    return this.#signals.length > 0 || this.#cancelled;
  }

  /** Passes on what has been heard. It is forgotten only once `tell` has succeeded. */
  async report<Answer>(tell: (news: News) => Promise<Answer>): Promise<Answer> {
    const news = { signals: this.#signals.slice(0, MAX_SIGNALS), cancelled: this.#cancelled };
    const answer = await tell(news);
    this.#signals = this.#signals.slice(news.signals.length);
    if (news.cancelled) this.#cancelled = false;
    return answer;
  }
}

/** A run that was started without the search attributes goes without them, since its namespace may not have them. */
function isLabelled(): boolean {
  return workflowInfo().typedSearchAttributes.get({ name: SEARCH_ATTRIBUTES.status, type: 'KEYWORD' }) !== undefined;
}

function relabel(labels: Labels | undefined): void {
  if (!labels) return;
  // A run's summary does not pass to its successor.
  setCurrentDetails(`${summaryOf(labels)}: ${labels.status}`);
  if (!isLabelled()) return;
  const { typedSearchAttributes: shown } = workflowInfo();
  const changed = attributesOf(labels).filter(({ key, value }) => shown.get(key) !== value);
  if (changed.length > 0) upsertSearchAttributes(changed);
}

type Spawned = Pick<News, 'spawned' | 'wasRefused'>;

/** A child outlives this run, since continuing as new ends it. Cancellation reaches it through the store. */
export async function spawn({ taskId, childQueue, child }: Spawn): Promise<Spawned> {
  try {
    await startChild(TASK_WORKFLOW, {
      workflowId: taskId,
      args: [taskId],
      taskQueue: childQueue,
      workflowTaskTimeout: WORKFLOW_TASK_MS,
      parentClosePolicy: 'ABANDON',
      ...(child && { staticSummary: summaryOf(child) }),
      ...(child && isLabelled() && { typedSearchAttributes: attributesOf(child) }),
    });
    return { spawned: taskId };
  } catch {
    return { spawned: taskId, wasRefused: true };
  }
}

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
type Look = (spawned?: Spawned) => Promise<Answer>;

/** A decision changes nothing, so it is abandoned as soon as a signal shows that it is no longer wanted. */
async function decide(
  taskId: string,
  work: Work & StepCount,
  inbox: SignalInbox,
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
    await condition(() => isOver || inbox.hasSignals);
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

async function run(taskId: string, inbox: SignalInbox): Promise<string> {
  const look: Look = (spawned) => inbox.report((news) => advance(taskId, { ...news, ...spawned }));
  let next: Answer | undefined;
  let firstStep: number | undefined;

  for (let moves = 0; ; moves += 1) {
    while (!next || inbox.hasSignals) next = await look();
    relabel(next.labels);
    if (next.do === 'end') return next.status;

    if (next.do === 'move') return makeContinueAsNewFunc<typeof task>({ taskQueue: next.queue })(taskId);
    firstStep ??= next.steps;
    if (isLong(moves, Number(next.steps) - Number(firstStep))) return continueAsNew<typeof task>(taskId);

    if (next.do === 'wait') {
      await condition(() => inbox.hasSignals, next.ms);
      next = undefined;
      continue;
    }
    if (next.do === 'spawn') {
      next = await look(await spawn(next));
      continue;
    }
    try {
      next = await (next.do === 'decide' ? decide(taskId, next, inbox, look) : perform(taskId, next));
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
  const inbox = new SignalInbox();
  // A cancellation in Temporal is news for the store, which then has this workflow settle and undo.
  return CancellationScope.nonCancellable(() => run(taskId, inbox));
}
