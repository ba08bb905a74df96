import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { logIdsOf } from '../activities/invoke.ts';
import { loadConfig } from '../config/load.ts';
import type { Logger } from '../config/log.ts';
import { interrupted } from '../devtools/stack/processes.ts';
import { configCacheDir } from '../devtools/stack/programs.ts';
import { messageOf, PalierError } from '../domain/errors.ts';
import { maskerOfSeenSecrets } from '../domain/masking.ts';
import { installRuntime } from '../worker/runtime.ts';
import type { PalierWorker } from '../worker/worker.ts';
import { createWorker } from '../worker/worker.ts';
import { createProcessLog } from './terminal.ts';

/** Undefined for a path that is no check. `worker` is undefined while it starts and while it drains. */
async function check(path: string, worker: PalierWorker | undefined) {
  if (path === '/livez') return { ok: true };
  if (path === '/healthz') return { ok: worker !== undefined };
  if (path !== '/readyz') return undefined;
  const unreachable = (await worker?.unreachable()) ?? [];
  return { ok: worker !== undefined && unreachable.length === 0, unreachable };
}

/** Answers a worker's health checks, and gives the port. */
export async function serveHealth(
  host: string,
  port: number,
  working: () => PalierWorker | undefined,
): Promise<number> {
  const server = createServer((request, response) => {
    void check(String(request.url).split('?')[0] ?? '', working()).then((answer) => {
      const status = answer === undefined ? 404 : answer.ok ? 200 : 503;
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(answer ?? { ok: false }));
    });
  });
  await once(server.listen(port, host), 'listening').catch((error) => {
    throw new PalierError('setup_failed', `The health port cannot be opened: ${messageOf(error)}. See --health-port.`);
  });
  return (server.address() as AddressInfo).port;
}

export interface WorkerFlags {
  config?: string;
  healthPort?: number;
  healthHost: string;
  metricsPort?: number;
  concurrency?: number;
  drainMs?: number;
  sweepMs?: number;
  upkeepMs?: number;
  patienceMs?: number;
  settingsFrom?: string;
}

const DEFAULT_DRAIN_MS = 30_000;
const CLOSING_MS = 10_000;

/**
 * Node would print these unmasked. A stray rejection harms no other call, so the worker goes on. After an uncaught
 * exception the process cannot be trusted, so the promise resolves and the worker drains.
 */
function watchStrayErrors(log: Logger): Promise<PalierError> {
  const fields = (error: unknown) => ({
    ...logIdsOf(),
    cause: messageOf(error),
    stack: (error as Error | undefined)?.stack,
  });
  process.on('unhandledRejection', (error) => log.error(fields(error), 'A promise was rejected and never handled'));
  return new Promise((resolve) => {
    process.on('uncaughtException', (error) => {
      log.error(fields(error), 'An exception was never caught');
      const cause = maskerOfSeenSecrets().text(messageOf(error));
      resolve(new PalierError('internal', `The worker stopped after an uncaught exception: ${cause}`));
    });
  });
}

async function awaitSettings(file: string): Promise<void> {
  while (!existsSync(file)) await sleep(25);
  Object.assign(process.env, JSON.parse(readFileSync(file, 'utf8')));
}

export async function work(flags: WorkerFlags): Promise<void> {
  const { concurrency, sweepMs, upkeepMs, patienceMs, drainMs = DEFAULT_DRAIN_MS } = flags;
  const log = createProcessLog();
  const crashed = watchStrayErrors(log);
  const signalled = interrupted();
  let working: PalierWorker | undefined;

  const start = async () => {
    const healthPort =
      flags.healthPort === undefined ? undefined : await serveHealth(flags.healthHost, flags.healthPort, () => working);
    if (flags.metricsPort !== undefined) installRuntime(log, { host: flags.healthHost, port: flags.metricsPort });
    // A config may read the settings as it loads.
    if (flags.settingsFrom !== undefined) await awaitSettings(flags.settingsFrom);
    const config = await loadConfig(flags.config, flags.settingsFrom && configCacheDir());
    const worker = await createWorker({ config, log, concurrency, drainMs, sweepMs, upkeepMs, patienceMs });
    return { healthPort, config, worker };
  };
  // Nothing is in flight yet, so a stop during the start need not wait for it.
  const started = await Promise.race([start(), signalled]);
  if (typeof started === 'string') return;

  const { healthPort, config, worker } = started;
  const running = worker.run();
  working = worker;
  const agents = config.agents.map(({ identity, version }) => `${identity}@${version}`);
  log.info({ agents, healthPort }, 'The worker is ready');

  const cause = await Promise.race([running, signalled, crashed]);
  working = undefined;
  log.info({ drainMs }, 'The worker is draining');
  const late = sleep(drainMs + CLOSING_MS, 'late');
  if ((await Promise.race([worker.stop(), late])) === 'late') {
    throw new PalierError('unavailable', 'The worker could not drain in time. Another will settle what was in flight.');
  }
  if (typeof cause === 'object') throw cause;
  log.info('The worker has stopped');
}
