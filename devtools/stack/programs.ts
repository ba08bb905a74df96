import { accessSync, constants, mkdirSync, statSync } from 'node:fs';
import { chmod, mkdir, mkdtemp, rename, rm, symlink } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, isAbsolute, join, relative, resolve } from 'node:path';
import { codeOf, messageOf, PalierError } from '../../domain/errors.ts';
import { type ProcessOptions, runProcess } from './processes.ts';

/** Where Palier keeps the programs that it installs. */
export function cacheDir(env: NodeJS.ProcessEnv = process.env): string {
  if (env.PALIER_CACHE_DIR) return resolve(env.PALIER_CACHE_DIR);
  const base = env.XDG_CACHE_HOME && isAbsolute(env.XDG_CACHE_HOME) ? env.XDG_CACHE_HOME : join(homedir(), '.cache');
  return join(base, 'palier');
}

/** Where `palier dev` and its workers keep compiled configs, for their owner's eyes only. Nothing if it cannot be made. */
export function configCacheDir(): string | undefined {
  const dir = join(cacheDir(), 'configs');
  try {
    mkdirSync(dir, { recursive: true, mode: 0o700 });
    return dir;
  } catch {
    return undefined;
  }
}

export function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** Every program of that name on PATH, in order. */
export function onPath(name: string, env: NodeJS.ProcessEnv = process.env): string[] {
  const folders = (env.PATH ?? '').split(delimiter).filter(Boolean);
  return [...new Set(folders.map((folder) => resolve(folder, name)))].filter(isExecutable);
}

/** What a quick command prints, or nothing if it cannot be run or fails. */
export async function answerOf(options: ProcessOptions): Promise<string | undefined> {
  if (!isExecutable(options.command)) return undefined;
  return runProcess(options, 30_000).catch(() => undefined);
}

export async function firstThatWorks(
  candidates: string[],
  works: (candidate: string) => Promise<boolean>,
): Promise<string | undefined> {
  for (const candidate of candidates) if (await works(candidate)) return candidate;
  return undefined;
}

/** Writes to standard error, since standard output is kept for results. */
export function reportProgress(message: string): void {
  process.stderr.write(`${message}\n`);
}

const INSTALL_TIMEOUT_MS = 15 * 60_000;

interface CondaOptions {
  /** Tells whether the `bin` folder of an installation is usable. */
  works(binDir: string): Promise<boolean>;
  /** Default: Palier's cache. */
  cache?: string;
  env?: NodeJS.ProcessEnv;
}

/** The `bin` folder of a conda-forge package in Palier's cache, installed first unless a working copy is there. */
export async function condaInstall(name: string, options: CondaOptions): Promise<string> {
  const { works, env = process.env, cache = cacheDir(env) } = options;
  const binDir = join(cache, name, 'bin');
  if (await works(binDir)) return binDir;

  const tool = findCondaTool(env);
  if (!tool) throw new PalierError('setup_failed', `Installing ${name} needs micromamba, mamba or conda on PATH.`);
  reportProgress(`Installing ${name} from conda-forge into ${cache} (needed only once)...`);

  // Conda writes its prefix into the files, so an installation cannot be moved into place. Each one gets a folder of
  // its own, downloads included, and only a complete one is published, by a link.
  let home: string | undefined;
  try {
    await mkdir(join(cache, 'installs'), { recursive: true });
    home = await mkdtemp(join(cache, 'installs', `${name}-`));
    await chmod(home, 0o755);
    const prefix = await createPrefix(tool, name, home, env);
    if (!(await works(join(prefix, 'bin')))) throw new Error('it was installed, but does not run.');
    if (await publish(relative(cache, prefix), join(cache, name), home, () => works(binDir))) home = undefined;
    return binDir;
  } catch (error) {
    const message = `Could not install ${name} from conda-forge into ${cache}: ${messageOf(error)}`;
    throw new PalierError('setup_failed', message, { cause: error });
  } finally {
    if (home) await rm(home, { recursive: true, force: true });
  }
}

/** Shell integration hides these tools behind functions, and then names the real program in a variable. */
function findCondaTool(env: NodeJS.ProcessEnv): string | undefined {
  const named = [env.MAMBA_EXE, env.CONDA_EXE].filter((path) => path !== undefined).filter(isExecutable);
  return [...['micromamba', 'mamba', 'conda'].flatMap((tool) => onPath(tool, env)), ...named][0];
}

async function createPrefix(tool: string, name: string, home: string, env: NodeJS.ProcessEnv): Promise<string> {
  const prefix = join(home, 'env');
  const downloads = join(home, 'downloads');
  await runProcess(
    {
      command: tool,
      args: ['create', '--yes', '--quiet', '--prefix', prefix, '--override-channels', '--channel', 'conda-forge', name],
      env: { ...env, CONDA_PKGS_DIRS: downloads },
      scratchDir: home,
    },
    INSTALL_TIMEOUT_MS,
  );
  await rm(downloads, { recursive: true, force: true });
  return prefix;
}

/** Points `link` at `target`, unless another process published a working installation first. */
async function publish(target: string, link: string, home: string, rivalWorks: () => Promise<boolean>) {
  try {
    await symlink(target, link);
    return true;
  } catch (error) {
    if (codeOf(error) !== 'EEXIST') throw error;
  }
  if (await rivalWorks()) return false;
  await symlink(target, join(home, 'link'));
  await rename(join(home, 'link'), link);
  return true;
}
