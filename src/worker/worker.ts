import { fileURLToPath } from 'node:url';
import { Client } from '@temporalio/client';
import { NativeConnection, type WorkerOptions as TemporalOptions, Worker } from '@temporalio/worker';
import { z } from 'zod';
import { createSweepActivities, createTaskActivities, HEARTBEAT_EVERY_MS } from '../activities/activities.ts';
import { type Config, defineConfig } from '../config/config.ts';
import { createLogger, type Logger } from '../config/log.ts';
import { manifestOf } from '../config/manifest.ts';
import { resolveSettings, type SettingsOptions, type TemporalSettings } from '../config/settings.ts';
import { messageOf, PalierError } from '../domain/errors.ts';
import { sweepNameOf, taskQueueOf } from '../domain/ids.ts';
import { validate } from '../domain/validate.ts';
import { agentName } from '../domain/words.ts';
import { type Ledger, openLedger } from '../ledger/ledger.ts';
import { markPresent } from '../ledger/presence.ts';
import { connectLine } from '../signals/doorbell.ts';
import { registerConfig } from './register.ts';
import { installRuntime } from './runtime.ts';
import { scheduleSweep } from './schedule.ts';

const Tuning = z.object({
  /** How long calls in flight may take to finish once the worker is told to stop. */
  drainMs: z.int().nonnegative().default(30_000),
  /** How often the sweep runs. With `false` this worker leaves the sweep to others. */
  sweepMs: z.union([z.literal(false), z.int().min(1000).multipleOf(1000)]).default(5000),
  /** How long an unblocked task may sleep, or a version have no worker, before the sweep acts. Alike on every worker. */
  patienceMs: z.int().min(1000).default(30_000),
  /** How many activities may run at once for each agent version. */
  concurrency: z.int().positive().default(100),
});

export interface WorkerOptions extends SettingsOptions, z.input<typeof Tuning> {
  config: Config;
  log?: Logger;
  /** The clock, for tests of what happens at a given time. */
  now?: () => number;
}

export interface PalierWorker {
  /** Works until `stop` has been called and has drained. Rejects if the worker fails. */
  run(): Promise<void>;
  /** Takes no new work, lets calls in flight finish, and closes. No task is cancelled. */
  stop(): Promise<void>;
}

export const WORKFLOW_BUNDLE = fileURLToPath(new URL('../../dist/workflow-bundle.js', import.meta.url));

async function connect({ namespace: _namespace, ...connection }: TemporalSettings): Promise<NativeConnection> {
  try {
    return await NativeConnection.connect(connection);
  } catch (cause) {
    const message = `Temporal cannot be reached at ${connection.address}. Check TEMPORAL_ADDRESS. (${messageOf(cause)})`;
    throw new PalierError('unavailable', message, { cause });
  }
}

interface Parts {
  config: Config;
  ledger: Ledger;
  temporal: Client;
  log: Logger;
  tuning: z.output<typeof Tuning>;
}

/** One task queue for each agent version, and one for the sweep. */
function queuesOf({ config, ledger, temporal, log, tuning }: Parts): TemporalOptions[] {
  const queues: TemporalOptions[] = config.agents.map((agent) => {
    const queue = taskQueueOf(ledger.storeId, agentName(agent));
    return {
      taskQueue: queue,
      activities: createTaskActivities({ ledger, agent, queue, log, manifest: manifestOf(agent, config.environment) }),
      maxConcurrentActivityTaskExecutions: tuning.concurrency,
      maxCachedWorkflows: 500,
      // Work for a dead worker waits no longer than this before another takes it.
      stickyQueueScheduleToStartTimeout: '1s',
    };
  });
  if (tuning.sweepMs === false) return queues;
  const few = { maxCachedWorkflows: 0, maxConcurrentWorkflowTaskExecutions: 2, maxConcurrentActivityTaskExecutions: 2 };
  return [
    ...queues,
    {
      taskQueue: sweepNameOf(ledger.storeId),
      activities: createSweepActivities({ ledger, temporal, log }, tuning.patienceMs),
      ...few,
    },
  ];
}

function supervise(workers: readonly Worker[], close: () => Promise<void>): PalierWorker {
  const shutDown = (): void => {
    for (const worker of workers) if (worker.getState() === 'RUNNING') worker.shutdown();
  };
  const runAll = async (): Promise<void> => {
    // One queue's failure stops the others, so that the process ends and is restarted rather than limping on.
    const ends = await Promise.allSettled(workers.map((worker) => worker.run().finally(shutDown)));
    await close();
    for (const end of ends) if (end.status === 'rejected') throw end.reason;
  };
  let running: Promise<void> | undefined;
  const run = (): Promise<void> => {
    running ??= runAll();
    return running;
  };
  return {
    run,
    stop() {
      // A Temporal worker frees its resources only by running.
      const ended = run();
      shutDown();
      return ended;
    },
  };
}

/** Registers a config's agents in the store, and builds the worker that runs their tasks. */
export async function createWorker(options: WorkerOptions): Promise<PalierWorker> {
  const config = defineConfig(options.config);
  const tuning = validate(Tuning, options, "The worker's options", 'invalid_config');
  const settings = resolveSettings(options);
  const { log = createLogger(), now } = options;
  const { namespace } = settings.temporal;
  installRuntime(log);

  const ledger = await openLedger({ ...settings, now });
  const workers: Worker[] = [];
  let connection: NativeConnection | undefined;
  let presence: NodeJS.Timeout | undefined;
  const worker = supervise(workers, async () => {
    clearInterval(presence);
    await connection?.close();
    await ledger.store.close();
  });
  try {
    await registerConfig(ledger, config, log);
    connection = await connect(settings.temporal);
    const temporal = new Client({ connection, namespace });
    connectLine({ ledger, temporal, log });
    const shared = {
      connection,
      namespace,
      workflowBundle: { codePath: WORKFLOW_BUNDLE },
      shutdownGraceTime: tuning.drainMs,
      maxHeartbeatThrottleInterval: HEARTBEAT_EVERY_MS,
    };
    for (const queue of queuesOf({ config, ledger, temporal, log, tuning }))
      workers.push(await Worker.create({ ...shared, ...queue }));
    if (tuning.sweepMs !== false) await scheduleSweep(temporal, sweepNameOf(ledger.storeId), tuning.sweepMs);
    const fingerprints = config.agents.map((agent) => manifestOf(agent, config.environment).fingerprint);
    await markPresent(ledger, fingerprints);
    // An outage of the store is reported by the work that it stops.
    presence = setInterval(() => void markPresent(ledger, fingerprints).catch(() => {}), tuning.patienceMs / 6);
    return worker;
  } catch (error) {
    await worker.stop().catch(() => {});
    throw error;
  }
}
