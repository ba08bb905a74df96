import { randomBytes } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { remoteApi } from '../../../client/remote.ts';
import type { Api } from '../../../domain/routes.ts';
import { freePort, LOOPBACK, startServer } from '../../stack/servers.ts';
import { startProxy, type TcpProxy } from './proxy.ts';
import type { Site } from './site.ts';
import { type DrillTemporal, startDrillTemporal } from './site.ts';
import { type DrillStore, type StoreKind, startStore } from './store.ts';
import { Workers } from './workers.ts';

const PALIER = fileURLToPath(new URL('../../../cli/main.js', import.meta.url));

/** A whole Palier, as real processes with their default settings. */
export interface Stack {
  url: string;
  /** The admin, who starts the tasks. */
  api: Api;
  /** Another person, who approves them. */
  approver: Api;
  temporal: DrillTemporal;
  store: DrillStore;
  server: { kill(): Promise<void>; restart(extraEnv?: NodeJS.ProcessEnv): Promise<void> };
  /** Runs a command of Palier's that works on the store, and says whether it succeeded. */
  command(name: string): Promise<boolean>;
  /** Between the server and Temporal. */
  proxy: TcpProxy;
  workers: Workers;
}

async function startPalierServer(site: Site, port: number, env: NodeJS.ProcessEnv): Promise<Stack['server']> {
  let wanted: unknown;
  let extra: NodeJS.ProcessEnv = {};
  const launch = async () => {
    const child = site.node('server', [PALIER, 'serve', '--host', LOOPBACK, '--port', String(port)], {
      ...env,
      ...extra,
    });
    await child.ready(/Palier is listening/);
    wanted = child;
    site.watch('The server', child, () => wanted === child);
    return child;
  };
  const server = await startServer({}, { launch, crashSignal: 'SIGKILL', graceMs: 0 });
  return {
    restart(extraEnv = {}) {
      wanted = undefined;
      extra = extraEnv;
      return server.restart();
    },
    kill() {
      wanted = undefined;
      return server.kill();
    },
  };
}

/** Waits for both, so that a failure of one never leaves the other starting with nobody to stop it. */
async function both<A, B>(a: Promise<A>, b: Promise<B>): Promise<[A, B]> {
  await Promise.allSettled([a, b]);
  return [await a, await b];
}

export async function startStack(
  site: Site,
  plan: { store: StoreKind; config: string; workerEnv?: NodeJS.ProcessEnv },
): Promise<Stack> {
  const [temporal, store] = await both(startDrillTemporal(site), startStore(site, plan.store));
  site.clock.signal.throwIfAborted();
  const proxy = await startProxy(Number(temporal.server.address.split(':')[1]));
  site.onClose(proxy.close);

  // An empty profile keeps the user's own Temporal settings out.
  const profile = join(site.dir, 'temporal.toml');
  await writeFile(profile, '[profile.default]\n');
  const env = {
    PALIER_DATABASE_URL: store.url,
    PALIER_SECRET_KEY: randomBytes(32).toString('hex'),
    TEMPORAL_ADDRESS: temporal.server.address,
    TEMPORAL_CONFIG_FILE: profile,
    no_grpc_proxy: LOOPBACK,
  };
  const apiKey = randomBytes(32).toString('hex');
  const port = await freePort();
  const workers = new Workers(site, [PALIER, 'worker', '--config', plan.config], { ...plan.workerEnv, ...env });
  const [server] = await both(
    startPalierServer(site, port, { ...env, PALIER_API_KEY: apiKey, TEMPORAL_ADDRESS: proxy.address }),
    workers.ensure(2),
  );

  const url = `http://${LOOPBACK}:${port}`;
  const api = remoteApi({ url, apiKey });
  const { key } = await api.keys.create({ subject: 'drill-approver', roles: ['approver'] });
  const command = async (name: string): Promise<boolean> =>
    (await site.node(name, [PALIER, name], env).exited).code === 0;
  return { command, url, api, approver: remoteApi({ url, apiKey: key }), temporal, store, server, proxy, workers };
}
