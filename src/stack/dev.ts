import { rmSync } from 'node:fs';
import { resolve } from 'node:path';
import { type Desk, openDesk } from '../client/desk.ts';
import { signInLink } from '../client/people.ts';
import type { Config } from '../config/config.ts';
import { readTextFile } from '../config/files.ts';
import { findConfig, loadConfig } from '../config/load.ts';
import type { Logger } from '../config/log.ts';
import { resolveWebSettings } from '../config/web.ts';
import { LINK_MS, type SignInLink } from '../domain/people.ts';
import { compilePolicy } from '../policies/policy.ts';
import { listen, type RunningServer } from '../server/server.ts';
import { registerConfig } from '../worker/register.ts';
import { DEFAULT_PORT, type DevFile, devFileIn } from './dev-file.ts';
import { claimFolder, writePrivateJson } from './dev-folder.ts';
import { ensureKeys, loadSecrets, storeIn } from './dev-keys.ts';
import { startDevTemporal, temporalPortFor } from './dev-temporal.ts';
import { type DevWorker, devWorker } from './dev-worker.ts';
import { LOOPBACK } from './processes-ports.ts';

export interface DevOptions {
  configFile?: string;
  dataDir: string;
  /** 0 takes a free one. Default: 7400, or a free one if that is taken. */
  port?: number;
  workers: number;
  log: Logger;
  /** Hears of workers that die and come back. */
  report(line: string): void;
}

export interface Dev extends DevFile {
  config: Config;
  temporalUiUrl: string | undefined;
  /** One for each of the two keys. */
  links: SignInLink[];
  workers: DevWorker[];
  /** Drains the workers, then stops the server, the store and Temporal. */
  stop(): Promise<void>;
}

type Ending = () => unknown;

function serve(desk: Desk, port: number | undefined, temporalUiUrl: string | undefined): Promise<RunningServer> {
  const at = (number: number) => listen(desk, { host: LOOPBACK, port: number, temporalUiUrl });
  return port === undefined ? at(DEFAULT_PORT).catch(() => at(0)) : at(port);
}

/** Runs every ending, the last first, even if one of them fails. */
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
  const { log, report } = options;
  const dir = resolve(options.dataDir);
  endings.push(claimFolder(dir));
  const withdraw = (): void => rmSync(devFileIn(dir), { force: true });
  withdraw();
  const saved = await loadSecrets(dir);

  // The store gets ready while Temporal starts.
  const temporalPort = await temporalPortFor(dir);
  const temporalStart = startDevTemporal(dir, temporalPort);
  const temporalIfUp = temporalStart.catch(() => undefined);
  endings.push(async () => (await temporalIfUp)?.stop());

  const temporal = { address: `${LOOPBACK}:${temporalPort}`, namespace: 'default', tls: false };
  const databaseUrl = `sqlite:${storeIn(dir)}`;
  const desk = await openDesk({ databaseUrl, secretKey: saved.secretKey, temporal, log });
  endings.push(() => desk.close());
  const { secretKey, apiKey, approverKey } = await ensureKeys(desk.ledger, dir, saved);
  await registerConfig(desk.ledger, config, log, { replacePolicy: true });
  const { uiUrl } = await temporalStart;
  const server = await serve(desk, options.port, uiUrl);
  endings.push(() => server.close());
  const origin = resolveWebSettings().publicUrl ?? server.url;

  const env = {
    PALIER_DATABASE_URL: databaseUrl,
    PALIER_SECRET_KEY: secretKey,
    TEMPORAL_ADDRESS: temporal.address,
    TEMPORAL_NAMESPACE: temporal.namespace,
    TEMPORAL_TLS: 'false',
    ...(config.notifications?.length ? { PALIER_PUBLIC_URL: origin } : {}),
  };
  const plan = { configFile: findConfig(options.configFile), dataDir: options.dataDir, env, report };
  const workers = Array.from({ length: options.workers }, (_, at) => devWorker({ ...plan, number: at + 1 }));
  endings.push(() => Promise.all(workers.map((worker) => worker.stop())));
  await Promise.all(workers.map((worker) => worker.start()));

  const file: DevFile = { url: server.url, apiKey, approverKey, env };
  writePrivateJson(devFileIn(dir), file);
  endings.push(withdraw);
  const linkFor = async (key: string) =>
    signInLink(desk.ledger, { ...(await desk.authenticate(key)), origin }, LINK_MS);
  const links = [await linkFor(apiKey), await linkFor(approverKey)];
  return { ...file, config, links, workers, temporalUiUrl: uiUrl };
}

/** Starts Temporal, a SQLite store, the server and workers on loopback, with all their state in one folder. */
export async function startDev(options: DevOptions): Promise<Dev> {
  // A mistake in either file shows before anything is started or written.
  const config = await loadConfig(options.configFile);
  if (config.policy !== undefined) compilePolicy(await readTextFile(config.policy), config.policy);

  const endings: Ending[] = [];
  try {
    return { ...(await startParts(options, config, endings)), stop: () => unwind(endings) };
  } catch (error) {
    await unwind(endings).catch(() => {});
    throw error;
  }
}
