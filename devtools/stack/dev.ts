import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Config } from '../../config/config.ts';
import { readTextFile } from '../../config/files.ts';
import { findConfig, loadConfig } from '../../config/load.ts';
import type { Logger } from '../../config/log.ts';
import { compilePolicy } from '../../policies/policy.ts';
import { devFileIn } from './dev-file.ts';
import { claimFolder, writePrivateJson } from './dev-folder.ts';
import type { DevServices } from './dev-services.ts';
import { type DevWorker, devWorker } from './dev-worker.ts';
import { acceptsConnections, freePort } from './processes.ts';
import { configCacheDir } from './programs.ts';
import { startTemporal } from './temporal.ts';

export interface DevOptions {
  configFile?: string;
  dataDir: string;
  /** 0 takes a free one. Default: 7400, or a free one if that is taken. */
  port?: number;
  workers: number;
  log: Logger;
  /** Called with a line of text when a worker dies, and when it is back. */
  report(line: string): void;
}

export interface Dev extends DevServices {
  config: Config;
  workers: DevWorker[];
  /** Drains the workers, then stops the server, the store and Temporal. */
  stop(): Promise<void>;
}

type Ending = () => unknown;

/** Runs the clean-up steps in reverse order. One that fails does not skip the rest. */
async function unwind(endings: Ending[]): Promise<void> {
  const last = endings.pop();
  if (!last) return;
  try {
    await last();
  } finally {
    await unwind(endings);
  }
}

async function startParts(options: DevOptions, config: Config, endings: Ending[]): Promise<Omit<Dev, 'stop'>> {
  const { log, report, port } = options;
  const dir = resolve(options.dataDir);
  endings.push(claimFolder(dir));
  const settingsFile = join(dir, 'worker-settings.json');
  const withdraw = (): void => {
    for (const file of [devFileIn(dir), settingsFile]) rmSync(file, { force: true });
  };
  withdraw();

  // Temporal, the workers and this process each take a second or two to load, so they load side by side.
  const temporalPort = await temporalPortFor(dir);
  const temporalStart = startDevTemporal(dir, temporalPort);
  const temporalIfUp = temporalStart.catch(() => undefined);
  endings.push(async () => (await temporalIfUp)?.stop());
  const plan = { configFile: findConfig(options.configFile), dataDir: options.dataDir, settingsFile, report };
  const workers = Array.from({ length: options.workers }, (_, at) => devWorker({ ...plan, number: at + 1 }));
  // The server and the store start after the workers, but must stay up until the workers have drained.
  const serviceEndings: Ending[] = [];
  endings.push(() => unwind(serviceEndings));
  endings.push(() => Promise.all(workers.map((worker) => worker.stop())));
  endings.push(withdraw);
  await Promise.all(workers.map((worker) => worker.load()));

  const { startServices } = await import('./dev-services.ts');
  const atEnd = (ending: Ending): void => void serviceEndings.push(ending);
  const services = await startServices({ dir, config, port, log, temporalPort, temporalStart, atEnd });
  const { url, apiKey, approverKey, env } = services;
  writePrivateJson(settingsFile, env);
  await Promise.all(workers.map((worker) => worker.start()));

  writePrivateJson(devFileIn(dir), { url, apiKey, approverKey, env });
  return { ...services, config, workers };
}

/** Starts Temporal, a SQLite store, the server and workers on loopback, with all their state in one folder. */
export async function startDev(options: DevOptions): Promise<Dev> {
  // A mistake in the config or the policy shows before anything is started or written.
  const config = await loadConfig(options.configFile, configCacheDir());
  if (config.policy !== undefined) compilePolicy(await readTextFile(config.policy), config.policy);

  const endings: Ending[] = [];
  try {
    return { ...(await startParts(options, config, endings)), stop: () => unwind(endings) };
  } catch (error) {
    await unwind(endings).catch(() => {});
    throw error;
  }
}

/** Longer than a guardian takes to end the Temporal of a `palier dev` that crashed. */
const ORPHAN_WAIT_MS = 5000;

const folderIn = (dir: string): string => join(dir, 'temporal');

function readNumber(path: string): number | undefined {
  const value = existsSync(path) ? Number(readFileSync(path, 'utf8')) : 0;
  return Number.isInteger(value) && value > 0 ? value : undefined;
}

function exists(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

/** The last run's port if it is free, so that workers started by hand find Temporal again after a restart. */
async function temporalPortFor(dir: string): Promise<number> {
  const orphan = readNumber(join(folderIn(dir), 'pid'));
  const giveUpAt = Date.now() + ORPHAN_WAIT_MS;
  while (orphan && exists(orphan) && Date.now() < giveUpAt) await sleep(50);

  const last = readNumber(join(folderIn(dir), 'port'));
  return last && last < 65_536 && !(await acceptsConnections(last)) ? last : freePort();
}

async function startDevTemporal(dir: string, port: number): Promise<{ uiUrl?: string; stop(): Promise<void> }> {
  const dataDir = folderIn(dir);
  const temporal = await startTemporal({ dataDir, port, ui: true });
  writeFileSync(join(dataDir, 'port'), String(port));
  writeFileSync(join(dataDir, 'pid'), String(temporal.pid));
  for (const name of readdirSync(dataDir)) chmodSync(join(dataDir, name), 0o600);
  return {
    uiUrl: temporal.uiUrl,
    async stop() {
      await temporal.stop();
      rmSync(join(dataDir, 'pid'), { force: true });
    },
  };
}
