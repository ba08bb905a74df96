import { asyncLocalStorage } from '@temporalio/activity';
import { createTaskActivities } from '../../activities/activities.ts';
import { createCertifyActivities } from '../../activities/certify.ts';
import { taskQueueOf } from '../../domain/ids.ts';
import { registerConfig } from '../../worker/register.ts';

// The task workflow keeps no state: it does what the store says comes next. So a test of the ledger can take its place,
// and call the real activities in any order that Temporal might.

const failure = (name) => Object.assign(new Error(name), { name });

/** No process dies here, so nothing need wait for work that runs apart. */
export const NO_ISOLATION = { together: (work) => work(), apart: (work) => work() };

/** The activities of a config's agents, by task queue. */
export async function serve(ledger, config, log) {
  const versions = await registerConfig(ledger, config, log);
  return new Map(
    versions.map(({ agent, manifest }) => {
      const queue = taskQueueOf(ledger.storeId, `${agent.identity}@${agent.version}`);
      const served = { ledger, agent, manifest, queue, log };
      return [queue, { ...createTaskActivities(served, NO_ISOLATION), ...createCertifyActivities(served) }];
    }),
  );
}

let scheduled = 0;

/** Runs one attempt of an activity. `fields` go onto its context. */
export function attemptActivity(activities, { name, args, isLocal, attempt }, fields) {
  const info = {
    activityType: name,
    attempt,
    isLocal,
    currentAttemptScheduledTimestampMs: ++scheduled,
    startToCloseTimeoutMs: 3_600_000,
  };
  return asyncLocalStorage.run({ info, heartbeat() {}, ...fields }, () => activities[name](...args));
}

/** One run of one task's workflow. */
class Run {
  signals = [];
  next;
  attempt = 1;
  status = 'RUNNING';

  constructor(runs, taskId, queue) {
    Object.assign(this, { runs, taskId, queue });
  }

  get isAsleep() {
    return this.next?.do === 'wait' && this.signals.length === 0 && this.runs.now() < this.wakeAt;
  }

  get isDue() {
    return this.status === 'RUNNING' && !this.isAsleep;
  }

  look() {
    const news = { signals: [...this.signals], cancelled: false, spawned: this.spawned };
    return { name: 'advance', args: [this.taskId, news], isLocal: true, attempt: 1 };
  }

  /** The activity that comes next. One that is being retried goes before any signal. */
  call() {
    const { next, taskId, attempt } = this;
    if (!next || next.do === 'wait' || (this.signals.length > 0 && attempt === 1)) return this.look();
    const args = [{ taskId, at: next.at, label: next.label }];
    return { name: next.do, args, isLocal: next.heartbeatMs === undefined, attempt };
  }

  answer({ name, args }, next) {
    if (name === 'advance') {
      this.signals.splice(0, args[1].signals.length);
      this.spawned = undefined;
    }
    this.attempt = 1;
    this.next = ['move', 'spawn', 'end'].includes(next.do) ? undefined : next;
    if (next.do === 'wait') this.wakeAt = this.runs.now() + next.ms;
    if (next.do === 'move') this.queue = next.queue;
    if (next.do === 'spawn') {
      this.spawned = next.taskId;
      if (this.runs.get(next.taskId)?.status !== 'RUNNING') this.runs.start(next.taskId, next.childQueue);
    }
    if (next.do === 'end' && this.signals.length === 0)
      Object.assign(this, { status: 'COMPLETED', result: next.status });
  }
}

/** The runs of a store's tasks, and as much of Temporal's client as the outbox and the sweep use. */
export class Runs extends Map {
  /** While set, nothing can be started or signalled. */
  isDown = false;
  onChange = () => {};

  constructor(now) {
    super();
    this.now = now;
  }

  start(taskId, queue) {
    if (this.get(taskId)?.status === 'RUNNING') this.get(taskId).status = 'TERMINATED';
    this.set(taskId, new Run(this, taskId, queue));
    this.onChange();
  }

  #find(taskId) {
    if (!this.has(taskId)) throw failure('WorkflowNotFoundError');
    return this.get(taskId);
  }

  client = {
    withDeadline: async (_deadline, work) => {
      if (this.isDown) throw Object.assign(new Error('Temporal is down'), { code: 'ECONNREFUSED' });
      return work();
    },
    workflow: {
      start: async (type, { workflowId, taskQueue, args, workflowIdConflictPolicy: policy }) => {
        if (type === 'certify') return this.certify(taskQueue, args[0]);
        if (policy === 'FAIL' && this.has(workflowId)) throw failure('WorkflowExecutionAlreadyStartedError');
        if (policy !== 'USE_EXISTING' || this.get(workflowId)?.status !== 'RUNNING') this.start(workflowId, taskQueue);
      },
      list: () => [],
      getHandle: (taskId) => ({
        describe: async () => ({ status: { name: this.#find(taskId).status }, taskQueue: this.#find(taskId).queue }),
        signal: async (signal, ref = null) => {
          if (this.#find(taskId).status !== 'RUNNING') throw failure('WorkflowNotFoundError');
          this.get(taskId).signals.push(ref?.length > 200 ? { signal, ref: null, vote: ref } : { signal, ref });
          this.onChange();
        },
      }),
    },
  };
}
