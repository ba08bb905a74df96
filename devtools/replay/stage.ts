import { existsSync, readdirSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Client, createClient } from '../../client/client.ts';
import type { Config } from '../../config/config.ts';
import type { Logger } from '../../config/log.ts';
import { messageOf, PalierError } from '../../domain/errors.ts';
import type { Api } from '../../domain/routes.ts';
import { createWorker } from '../../worker/worker.ts';
import { claimFolder } from '../stack/dev-folder.ts';
import { loadSecrets, storeIn } from '../stack/dev-keys.ts';
import { startTemporal } from '../stack/temporal.ts';

const DRAIN_MS = 1000;
/** A worker whose Temporal has died may never finish stopping, and must not keep the rest from being cleared away. */
const STOP_MS = 15_000;

export interface StageOptions {
  config: Config;
  /** Keeps the store, laid out as `palier dev` lays it out. Default: a temporary folder. */
  dataDir: string | undefined;
  log: Logger;
}

/** A whole Palier of the replay's own. */
export interface Stage {
  /** The embedded client of a subject. */
  as(subject: string): Promise<Api>;
  /** Aborts if the worker fails. */
  broken: AbortSignal;
}

type Ending = () => unknown;

/** Made-up approvals and overrides must never enter a store that holds real ones. */
function requireUnused(dir: string): void {
  try {
    if (existsSync(dir) && readdirSync(dir).length > 0) throw new Error('it is not empty');
  } catch (error) {
    throw new PalierError('setup_failed', `${dir} cannot be used: ${messageOf(error)}. Give --data a new folder.`);
  }
}

async function build({ config, dataDir, log }: StageOptions, endings: Ending[]): Promise<Stage> {
  if (dataDir !== undefined) {
    requireUnused(dataDir);
    endings.push(claimFolder(dataDir));
  }
  const scratch = await mkdtemp(join(tmpdir(), 'palier-replay-'));
  endings.push(() => rm(scratch, { recursive: true, force: true }));
  const { secretKey } = await loadSecrets(dataDir ?? scratch);

  // On disk, since in memory Temporal would grow with every finished task.
  const server = await startTemporal({ dataDir: join(scratch, 'temporal') });
  // Its data is about to be deleted, so a polite stop would save nothing.
  endings.push(() => server.kill().finally(() => server.stop()));
  const temporal = { address: server.address, namespace: 'default', tls: false };
  const settings = { databaseUrl: `sqlite:${storeIn(dataDir ?? scratch)}`, secretKey, temporal, log };

  const worker = await createWorker({ ...settings, config, drainMs: DRAIN_MS });
  endings.push(() => Promise.race([worker.stop(), sleep(STOP_MS, undefined, { ref: false })]));
  const broken = new AbortController();
  worker.run().catch((error) => broken.abort(error));

  const clients = new Map<string, Promise<Client>>();
  endings.push(() => Promise.allSettled([...clients.values()].map(async (client) => (await client).close())));
  return {
    broken: broken.signal,
    as(subject) {
      const client = clients.get(subject) ?? createClient({ ...settings, subject });
      clients.set(subject, client);
      return client;
    },
  };
}

/** Runs every ending, the last first, even if one of them fails. */
async function unwind(endings: Ending[]): Promise<void> {
  try {
    await endings.pop()?.();
  } finally {
    if (endings.length > 0) await unwind(endings);
  }
}

/** Starts Temporal, a store and a worker, and takes them all down again however `work` ends. */
export async function withStage<Result>(
  options: StageOptions,
  work: (stage: Stage) => Promise<Result>,
): Promise<Result> {
  const endings: Ending[] = [];
  try {
    return await work(await build(options, endings));
  } finally {
    await unwind(endings);
  }
}
