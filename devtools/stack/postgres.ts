import { randomBytes } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import pg from 'pg';
import { type Cluster, openCluster, SUPERUSER } from './postgres-cluster.ts';
import { type Account, canEnter, findPostgres, postgresAccount } from './postgres-programs.ts';
import { type LocalProcess, startProcess } from './processes.ts';
import { assertPortFree, freePort, LOOPBACK, retryTakenPort } from './processes-ports.ts';
import { type LocalServer, startServer } from './processes-server.ts';

export { findPostgres } from './postgres-programs.ts';

export interface PostgresOptions {
  /** A folder for PostgreSQL alone, which outlasts `stop`. Default: a temporary one, which `stop` removes. */
  dataDir?: string | undefined;
  /** Default: true. Without it commits survive a crash of PostgreSQL, but not one of the machine. */
  fsync?: boolean | undefined;
}

export interface LocalPostgres extends LocalServer {
  /** The superuser's URL of the database `postgres`. */
  readonly url: string;
  /** Creates an empty database and gives its URL. */
  createDatabase(): Promise<string>;
}

/** Starts a PostgreSQL cluster of its own on loopback, with a random password. */
export async function startPostgres(options: PostgresOptions = {}): Promise<LocalPostgres> {
  const [binDir, user] = await Promise.all([findPostgres(), postgresAccount()]);
  const temporary = options.dataDir === undefined;
  const dataDir = resolve(options.dataDir ?? (await temporaryFolder(user)));
  const cleanUp = async () => {
    if (temporary) await rm(dataDir, { recursive: true, force: true });
  };
  try {
    const cluster = await openCluster({ dataDir, binDir, user, temporary });
    return await retryTakenPort(async () => {
      const port = await freePort();
      const url = `postgres://${SUPERUSER}:${cluster.password}@${LOOPBACK}:${port}/postgres`;
      const launch = () => launchPostgres(cluster, { binDir, port, url, fsync: options.fsync ?? true });
      // On SIGQUIT every backend ends at once, with no checkpoint, and the next start recovers from the log. SIGKILL
      // would reach only the postmaster, and leave its backends running.
      return startServer(
        { url, createDatabase: () => createDatabase(url) },
        { launch, crashSignal: 'SIGQUIT', graceMs: 30_000, cleanUp },
      );
    });
  } catch (error) {
    await cleanUp();
    throw error;
  }
}

/** Creates an empty database on the server of a superuser's URL, and gives its URL. */
export async function createDatabase(serverUrl: string): Promise<string> {
  const name = `palier_${randomBytes(8).toString('hex')}`;
  await execute(serverUrl, `create database ${name} template template0`);
  const url = new URL(serverUrl);
  url.pathname = name;
  return url.href;
}

async function temporaryFolder(user: Account | undefined): Promise<string> {
  return mkdtemp(join((await canEnter(user, tmpdir())) ? tmpdir() : '/tmp', 'palier-postgres-'));
}

async function launchPostgres(
  cluster: Cluster,
  { binDir, port, url, fsync }: { binDir: string; port: number; url: string; fsync: boolean },
): Promise<LocalProcess> {
  await assertPortFree(port, 'PostgreSQL');
  const settings = { listen_addresses: LOOPBACK, port, unix_socket_directories: '', max_connections: 200, fsync };
  const server = startProcess({
    ...cluster.context,
    name: 'PostgreSQL',
    command: join(binDir, 'postgres'),
    args: ['-D', cluster.clusterDir, ...Object.entries(settings).flatMap(([key, value]) => ['-c', `${key}=${value}`])],
    output: { file: cluster.logFile },
    // SIGTERM would wait for every client to leave.
    stopSignal: 'SIGINT',
  });
  await server.ready(() => execute(url, 'select 1').then(() => true));
  return server;
}

async function execute(url: string, statement: string): Promise<void> {
  const client = new pg.Client({ connectionString: url, connectionTimeoutMillis: 10_000 });
  // A lost connection also fails the pending call, which is where it is reported.
  client.on('error', () => {});
  try {
    await client.connect();
    await client.query(statement);
  } finally {
    await client.end();
  }
}
