import { Runs } from '../../devtools/testing/runs.ts';
import { driveRuns, serve } from '../../devtools/testing/worker.ts';
import { openLedger } from '../../ledger/ledger.ts';
import { connectOutbox } from '../../ledger/outbox/outbox.ts';
import { buildRig } from './rig.ts';
import { until, whileWaiting } from './until.ts';

/** The clock skips no further than this while a test waits for one thing. A longer time is for the test to set. */
const HORIZON_MS = 120_000;

/** It has a ledger of its own, as a worker's process would. */
async function startWorker(runs, settings, config, tick) {
  const ledger = await openLedger(settings);
  connectOutbox({ ledger, temporal: runs.client, log: settings.log });
  const queues = await serve(ledger, config, settings.log).catch(async (error) => {
    await ledger.store.close();
    throw error;
  });
  const worker = driveRuns(runs, queues, tick);
  return { ...worker, stop: () => worker.stop().then(ledger.store.close) };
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
