import { mkdir } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { SEARCH_ATTRIBUTES } from '../../domain/protocol.ts';
import { type LocalProcess, runProcess, startProcess } from './processes.ts';
import {
  acceptsConnections,
  assertPortFree,
  freePort,
  LOOPBACK,
  type LocalServer,
  retryTakenPort,
  startServer,
} from './servers.ts';
import { findTemporalCli } from './temporal-cli.ts';

export { findTemporalCli } from './temporal-cli.ts';

export interface TemporalOptions {
  /** Holds `temporal.db` and `temporal.log`. Without it state is in memory, and a restart loses it. */
  dataDir?: string | undefined;
  /** Default: a free one. */
  port?: number | undefined;
  /** Serves Temporal's web UI on a free port. Default: false. */
  ui?: boolean | undefined;
  /** Dynamic settings over Palier's own. Each value is JSON, or else is taken as a string: `1000`, `"1s"`, `1s`. */
  dynamicConfig?: Record<string, string> | undefined;
}

export interface LocalTemporal extends LocalServer {
  /** `127.0.0.1:PORT`. */
  readonly address: string;
  readonly uiUrl?: string;
}

const DYNAMIC_CONFIG = {
  // These two take the hand-over of an activity from about 90 ms to about 20 ms.
  'system.enableActivityEagerExecution': 'true',
  'history.transferProcessorMaxPollRPS': '1000',
  // Older servers ignore a task's priority without it.
  'matching.useNewMatcher': 'true',
  // The limit of a server on PostgreSQL, so that an ID which works here works there.
  'limit.maxIDLength': '255',
  'frontend.enableServerVersionCheck': 'false',
};

const GRPC_NOT_FOUND = 5;

/** Starts Temporal's development server on loopback, and resolves when its namespace `default` is usable. */
export async function startTemporal(options: TemporalOptions = {}): Promise<LocalTemporal> {
  const command = await findTemporalCli();
  const dataDir = options.dataDir === undefined ? undefined : resolve(options.dataDir);
  if (dataDir) await mkdir(dataDir, { recursive: true, mode: 0o700 });
  const attributeArgs = Object.values(SEARCH_ATTRIBUTES).flatMap((name) => ['--search-attribute', `${name}=Keyword`]);
  const commonArgs = [
    'server',
    'start-dev',
    '--ip',
    LOOPBACK,
    ...storeArgs(dataDir),
    ...configArgs(options),
    ...attributeArgs,
  ];

  return retryTakenPort(async () => {
    const port = options.port ?? (await freePort());
    const uiPort = options.ui ? await freePort() : undefined;
    const args = [...commonArgs, '--port', String(port), ...(await uiArgs(command, uiPort))];
    const launch = async (): Promise<LocalProcess> => {
      await assertPortFree(port, 'Temporal');
      const server = startProcess({
        name: 'Temporal',
        command,
        args,
        env: serverEnv(),
        output: dataDir ? { file: join(dataDir, 'temporal.log') } : 'capture',
      });
      await server.ready(async () => (!uiPort || (await acceptsConnections(uiPort))) && (await isUsable(port)));
      return server;
    };
    return startServer(
      { address: `${LOOPBACK}:${port}`, ...(uiPort ? { uiUrl: `http://${LOOPBACK}:${uiPort}` } : {}) },
      // A polite stop waits for open long polls. What Temporal has acknowledged is committed, so little is gained by it.
      { launch, crashSignal: 'SIGKILL', graceMs: 2000 },
    );
  });
}

function storeArgs(dataDir: string | undefined): string[] {
  return dataDir ? ['--db-filename', join(dataDir, 'temporal.db'), '--sqlite-pragma', 'journal_mode=WAL'] : [];
}

function configArgs({ dynamicConfig }: TemporalOptions): string[] {
  const settings = Object.entries({ ...DYNAMIC_CONFIG, ...dynamicConfig });
  return settings.flatMap(([key, value]) => ['--dynamic-config-value', `${key}=${asJson(value)}`]);
}

function asJson(value: string): string {
  try {
    JSON.parse(value);
    return value;
  } catch {
    return JSON.stringify(value);
  }
}

/** Only the releases whose UI fetches news have the flag that stops it. */
async function uiArgs(command: string, uiPort: number | undefined): Promise<string[]> {
  if (!uiPort) return ['--headless'];
  const help = await runProcess({ command, args: ['server', 'start-dev', '--help'], env: serverEnv() });
  return ['--ui-ip', LOOPBACK, '--ui-port', String(uiPort), ...(help.match(/--ui-disable-news-fetch/) ?? [])];
}

/** Settings meant for some other Temporal must not reach this one, and it has no use for Palier's secrets. */
function serverEnv(): NodeJS.ProcessEnv {
  const kept = Object.entries(process.env).filter(([name]) => !/^(TEMPORAL|PALIER)_/.test(name));
  return { ...Object.fromEntries(kept), TEMPORAL_VERSION_CHECK_DISABLED: '1' };
}

/** The port opens before the services behind it answer, so this asks the matching and the history service. */
async function isUsable(port: number): Promise<boolean> {
  if (!(await acceptsConnections(port))) return false;
  // Loaded only now, so that it does not hold up the server's start.
  const { Connection, isGrpcServiceError } = await import('@temporalio/client');
  const connection = Connection.lazy({
    address: `${LOOPBACK}:${port}`,
    interceptors: [],
    channelArgs: { 'grpc.enable_http_proxy': 0, 'grpc.use_local_subchannel_pool': 1 },
  });
  const service = connection.workflowService;
  const [namespace, name] = ['default', 'palier-readiness'];
  try {
    await connection.withDeadline(Date.now() + 5000, async () => {
      await service.describeTaskQueue({ namespace, taskQueue: { name } });
      await service.describeWorkflowExecution({ namespace, execution: { workflowId: name } }).catch((error) => {
        if (!isGrpcServiceError(error) || error.code !== GRPC_NOT_FOUND) throw error;
      });
    });
    return true;
  } finally {
    await connection.close();
  }
}
