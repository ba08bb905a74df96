import { setImmediate as nextTurn } from 'node:timers/promises';
import { openLedger } from '../../ledger/ledger.ts';
import { connectOutbox } from '../../ledger/outbox/outbox.ts';
import { buildRig } from './rig.ts';
import { attemptActivity, Runs, serve } from './runs.ts';
import { until, whileWaiting } from './until.ts';

/** The clock skips no further than this while a test waits for one thing. A longer time is for the test to set. */
const HORIZON_MS = 120_000;
const PAUSE_AFTER_FAILURE = { do: 'wait', ms: 1000 };

/** A worker with no Temporal: it takes every run as far as it can go. */
async function startWorker(runs, settings, config, tick) {
  const ledger = await openLedger(settings);
  connectOutbox({ ledger, temporal: runs.client, log: settings.log });
  const queues = await serve(ledger, config, settings.log).catch(async (error) => {
    await ledger.store.close();
    throw error;
  });
  const stopping = new AbortController();
  const driving = new Map();
  const deciding = new Map();

  async function attempt({ queue }, call, signal = stopping.signal) {
    tick();
    const before = runs.now();
    const context = { cancellationSignal: signal, cancellationDetails: { workerShutdown: true } };
    const next = await attemptActivity(queues.get(queue), call, context).catch(() => PAUSE_AFTER_FAILURE);
    // A test may have set the clock forward since the activity read it.
    return next.do === 'wait' ? { ...next, ms: next.ms - Math.max(0, runs.now() - before) } : next;
  }

  /** A decision is abandoned once a signal shows that it is no longer wanted. */
  async function decide(run, call) {
    const { at, steps } = run.next;
    const abandon = new AbortController();
    const decision = attempt(run, call, AbortSignal.any([stopping.signal, abandon.signal]));
    for (let hasLooked = false; ; hasLooked = true) {
      const rung = run.signals.length > 0 ? undefined : new Promise((resolve) => deciding.set(run, resolve));
      const next = await Promise.race([decision, rung]);
      deciding.delete(run);
      if (next) return run.answer(call, hasLooked ? { do: 'wait', ms: 0 } : next);
      const look = run.look();
      const now = await attempt(run, look);
      run.answer(look, now);
      if (now.steps <= steps && (now.do !== 'decide' || now.at !== at)) return abandon.abort();
    }
  }

  const canDrive = (run) => run.isDue && queues.has(run.queue) && !stopping.signal.aborted;
  async function drive(run) {
    for (await nextTurn(); canDrive(run); await nextTurn()) {
      const call = run.call();
      if (call.name === 'decide') await decide(run, call);
      else run.answer(call, await attempt(run, call));
    }
    driving.delete(run);
  }

  runs.onChange = () => {
    for (const [run, ring] of deciding) if (run.signals.length > 0) ring();
    for (const run of runs.values()) if (canDrive(run) && !driving.has(run)) driving.set(run, drive(run));
  };
  runs.onChange();
  runs.certify = async (queue, id) => {
    while ((await attempt({ queue }, { name: 'runCase', args: [id], attempt: 1 })) === true);
  };

  return {
    isBusy: () => driving.size > 0,
    timers: () => [...runs.values()].filter((run) => run.isAsleep && queues.has(run.queue)).map((run) => run.wakeAt),
    async stop() {
      stopping.abort();
      await Promise.all(driving.values());
      await ledger.store.close();
    },
  };
}

/**
 * As `useRig`, with the real activities and handlers and no Temporal. The clock moves a millisecond for each activity, and
 * skips to the next timer while a test waits and nothing else is going on.
 */
export function useLedger(world, options = {}) {
  let time;
  let worker;
  const runs = new Runs(() => rig.now());

  const passTime = (waited, pauseMs) => {
    runs.onChange();
    if (!worker) return false;
    const isBusy = worker.isBusy();
    const stepMs = isBusy ? Math.ceil(pauseMs) : Math.min(...worker.timers()) - rig.now();
    if (waited.ms + stepMs > HORIZON_MS) return false;
    // A call that is held at a gate keeps the worker busy, and the other tasks' timers must still come.
    if (isBusy && pauseMs < 50) return false;
    waited.ms += stepMs;
    time += stepMs;
    runs.onChange();
    return true;
  };

  beforeAll(() => {
    time = Date.now();
  });
  const rig = buildRig(world, options, {
    now: () => time,
    async open() {
      Object.assign(rig.service.temporal, runs.client);
      whileWaiting.add(passTime);
    },
    workflow: (id) => ({
      ...runs.client.workflow.getHandle(id),
      result: () => until(() => runs.get(id)?.result),
    }),
    async startWorker(config) {
      worker = await startWorker(runs, rig.settings, config, () => time++);
      return worker;
    },
    close: async () => whileWaiting.delete(passTime),
  });
  return rig;
}
