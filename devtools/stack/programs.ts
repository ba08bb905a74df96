import { accessSync, constants, mkdirSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, isAbsolute, join, resolve } from 'node:path';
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

/** Standard output is kept for results. */
export function reportProgress(message: string): void {
  process.stderr.write(`${message}\n`);
}
