import { existsSync, realpathSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { messageOf, PalierError } from '../../domain/errors.ts';
import { runProcess } from './processes.ts';
import { answerOf, cacheDir, condaInstall, firstThatWorks, onPath } from './programs.ts';

const DEBIAN_ROOT = '/usr/lib/postgresql';
/** Root's home is closed to the account that PostgreSQL runs as, so root installs it here. */
const SYSTEM_CACHE = '/var/cache/palier';

export interface Account {
  name: string;
  uid: number;
  gid: number;
}

/** PostgreSQL refuses to run as root. Gives the account that root runs it as, and nothing for any other user. */
export async function postgresAccount(): Promise<Account | undefined> {
  if (process.geteuid?.() !== 0) return undefined;
  for (const name of ['postgres', 'nobody']) {
    const answer = await runProcess({ command: 'id', args: [name], env: { ...process.env, LC_ALL: 'C' } }).catch(
      String,
    );
    const ids = /^uid=(\d+)\S* gid=(\d+)/.exec(answer);
    if (ids) return { name, uid: Number(ids[1]), gid: Number(ids[2]) };
  }
  throw new PalierError(
    'setup_failed',
    'PostgreSQL does not run as root, and there is no account named postgres or nobody. Run this as another user.',
  );
}

/** Whether the account can pass through the folder or, if that is yet to be made, its nearest ancestor. */
export async function canEnter(user: Account | undefined, folder: string): Promise<boolean> {
  if (!user) return true;
  if (!existsSync(folder)) return canEnter(user, dirname(folder));
  return (await answerOf({ command: '/bin/sh', args: ['-c', 'cd "$0"', folder], user, cwd: '/' })) !== undefined;
}

/** The folder of a working `initdb` and `postgres`: PATH, Debian's folders, pg_config, Palier's cache, conda-forge. */
export async function findPostgres(env: NodeJS.ProcessEnv = process.env): Promise<string> {
  const user = await postgresAccount();
  const works = (binDir: string) => isPostgres(binDir, user);
  const pathFolders = onPath('initdb', env).map((initdb) => dirname(realpathSync(initdb)));
  const present =
    (await firstThatWorks([...pathFolders, ...(await debianFolders())], works)) ??
    (await firstThatWorks(await pgConfigFolders(env), works));
  if (present) return present;
  try {
    return await installPostgres(env);
  } catch (error) {
    throw new PalierError(
      'setup_failed',
      [
        'PostgreSQL was not found and could not be installed.',
        `- ${messageOf(error)}`,
        'Install its server with `apt-get install postgresql`, `brew install postgresql` or',
        '`conda install -c conda-forge postgresql`, and put `initdb` on PATH.',
      ].join('\n'),
      { cause: error },
    );
  }
}

/** conda-forge's PostgreSQL, in a cache from which the account that runs it can do so. */
export async function installPostgres(env: NodeJS.ProcessEnv = process.env): Promise<string> {
  const user = await postgresAccount();
  const cache = (await canEnter(user, cacheDir(env))) ? cacheDir(env) : SYSTEM_CACHE;
  return condaInstall('postgresql', { works: (binDir) => isPostgres(binDir, user), cache, env });
}

/** Client-only packages ship an `initdb` with no server beside it. */
async function isPostgres(binDir: string, user: Account | undefined): Promise<boolean> {
  for (const program of ['initdb', 'postgres']) {
    const answer = await answerOf({ command: join(binDir, program), args: ['--version'], user, cwd: '/' });
    if (!answer?.includes('(PostgreSQL)')) return false;
  }
  return true;
}

async function debianFolders(): Promise<string[]> {
  const versions = await readdir(DEBIAN_ROOT).catch(() => []);
  return versions.sort((a, b) => Number(b) - Number(a)).map((version) => join(DEBIAN_ROOT, version, 'bin'));
}

async function pgConfigFolders(env: NodeJS.ProcessEnv): Promise<string[]> {
  const answers = await Promise.all(
    onPath('pg_config', env).map((command) => answerOf({ command, args: ['--bindir'] })),
  );
  return answers.flatMap((answer) => (answer ? [answer.trim()] : []));
}
