import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { chmod, chown, mkdir, readdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { PalierError } from '../../domain/errors.ts';
import { type Account, canEnter } from './postgres-programs.ts';
import { type ProcessOptions, runProcess } from './processes.ts';

export const SUPERUSER = 'postgres';

const ENTRIES = { cluster: 'cluster', password: 'password', log: 'postgres.log' };

export interface Cluster {
  clusterDir: string;
  logFile: string;
  password: string;
  /** How to run PostgreSQL's programs on it. */
  context: Pick<ProcessOptions, 'user' | 'cwd' | 'env' | 'scratchDir'>;
}

interface ClusterPlan {
  dataDir: string;
  binDir: string;
  user: Account | undefined;
  temporary: boolean;
}

/** Creates a cluster in `dataDir`, or opens the one that an earlier call left there. */
export async function openCluster({ dataDir, binDir, user, temporary }: ClusterPlan): Promise<Cluster> {
  await claimFolder(dataDir, user);
  const clusterDir = join(dataDir, ENTRIES.cluster);
  const passwordFile = join(dataDir, ENTRIES.password);
  // The caller's PG* variables and locale describe some other server.
  const env = { PATH: process.env.PATH, LC_ALL: 'C', TZ: 'UTC' };
  const context = { user, cwd: dataDir, env, scratchDir: temporary ? dataDir : undefined };

  if (!existsSync(join(clusterDir, 'PG_VERSION'))) {
    await mkdir(clusterDir, { recursive: true, mode: 0o700 });
    await writeFile(passwordFile, randomBytes(24).toString('hex'), { mode: 0o600 });
    if (user) for (const path of [clusterDir, passwordFile]) await chown(path, user.uid, user.gid);
    await runProcess({
      ...context,
      command: join(binDir, 'initdb'),
      args: [
        `--pgdata=${clusterDir}`,
        `--username=${SUPERUSER}`,
        `--pwfile=${passwordFile}`,
        '--auth=scram-sha-256',
        '--encoding=UTF8',
        '--locale=C',
        '--no-sync',
      ],
    });
  }
  return { clusterDir, logFile: join(dataDir, ENTRIES.log), password: await readFile(passwordFile, 'utf8'), context };
}

/** Only a folder that holds nothing else is opened to the account, and no folder above it is touched. */
async function claimFolder(dataDir: string, user: Account | undefined): Promise<void> {
  if (user && !(await canEnter(user, dirname(dataDir)))) {
    throw new PalierError(
      'setup_failed',
      `Under root PostgreSQL runs as ${user.name}, who may not enter ${dirname(dataDir)}. Choose another data folder.`,
    );
  }
  await mkdir(dataDir, { recursive: true });
  const stranger = (await readdir(dataDir)).find((entry) => !Object.values(ENTRIES).includes(entry));
  if (stranger) {
    throw new PalierError('setup_failed', `PostgreSQL needs a folder of its own, but ${dataDir} holds ${stranger}.`);
  }
  await chmod(dataDir, user ? 0o711 : 0o700);
}
