import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { loadConfig } from '../config/load.ts';
import type { Logger } from '../config/log.ts';
import { messageOf, PalierError } from '../domain/errors.ts';
import { interrupted } from '../stack/processes.ts';
import { createWorker } from '../worker/worker.ts';
import { createProcessLog } from './process-log.ts';

export interface WorkerFlags {
  config?: string;
  healthPort?: number;
  healthHost: string;
  concurrency?: number;
  drainMs?: number;
  sweepMs?: number;
  patienceMs?: number;
}

const DEFAULT_DRAIN_MS = 30_000;
const CLOSING_MS = 10_000;

/**
 * Node would print these unmasked. A stray rejection harms no other call, so the worker goes on. After an uncaught
 * exception the process cannot be trusted, so the promise resolves and the worker drains.
 */
function watchStrayErrors(log: Logger): Promise<PalierError> {
  const fields = (error: unknown) => ({ cause: messageOf(error), stack: (error as Error | undefined)?.stack });
  process.on('unhandledRejection', (error) => log.error(fields(error), 'A promise was rejected and never handled'));
  return new Promise((resolve) => {
    process.on('uncaughtException', (error) => {
      log.error(fields(error), 'An exception was never caught');
      resolve(new PalierError('internal', `The worker stopped after an uncaught exception: ${messageOf(error)}`));
    });
  });
}

async function serveHealth(host: string, port: number, isReady: () => boolean): Promise<number> {
  const server = createServer((request, response) => {
    const status = request.url !== '/healthz' ? 404 : isReady() ? 200 : 503;
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify({ ok: status === 200 }));
  });
  await once(server.listen(port, host), 'listening').catch((error) => {
    throw new PalierError('setup_failed', `The health port cannot be opened: ${messageOf(error)}. See --health-port.`);
  });
  return (server.address() as AddressInfo).port;
}

export async function work(flags: WorkerFlags): Promise<void> {
  const { concurrency, sweepMs, patienceMs, drainMs = DEFAULT_DRAIN_MS } = flags;
  const log = createProcessLog();
  const crashed = watchStrayErrors(log);
  const signalled = interrupted();
  let isReady = false;

  const start = async () => {
    const healthPort =
      flags.healthPort === undefined ? undefined : await serveHealth(flags.healthHost, flags.healthPort, () => isReady);
    const config = await loadConfig(flags.config);
    const worker = await createWorker({ config, log, concurrency, drainMs, sweepMs, patienceMs });
    return { healthPort, config, worker };
  };
  // Nothing is in flight yet, so a stop during the start need not wait for it.
  const started = await Promise.race([start(), signalled]);
  if (typeof started === 'string') return;

  const { healthPort, config, worker } = started;
  const running = worker.run();
  isReady = true;
  const agents = config.agents.map(({ identity, version }) => `${identity}@${version}`);
  log.info({ agents, healthPort }, 'The worker is ready');

  const cause = await Promise.race([running, signalled, crashed]);
  isReady = false;
  log.info({ drainMs }, 'The worker is draining');
  const late = sleep(drainMs + CLOSING_MS, 'late');
  if ((await Promise.race([worker.stop(), late])) === 'late') {
    throw new PalierError('unavailable', 'The worker could not drain in time. Another will settle what was in flight.');
  }
  if (typeof cause === 'object') throw cause;
  log.info('The worker has stopped');
}
