import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, resolve } from 'node:path';
import { createJiti } from 'jiti';
import { messageOf, PalierError } from '../domain/errors.ts';
import { isObject } from '../domain/json.ts';
import { inPackage } from '../domain/version.ts';
import { type Config, defineConfig } from './config.ts';

const DEFAULT_FILES = ['palier.config.ts', 'palier.config.js', 'palier.config.mjs'];

/** The absolute path of the config file: the one named, or the first of the usual names in the current folder. */
export function findConfig(file?: string): string {
  const path = (file ? [file] : DEFAULT_FILES).map((name) => resolve(name)).find((name) => existsSync(name));
  if (path) return path;
  throw new PalierError(
    'invalid_config',
    file
      ? `There is no config file ${file}.`
      : 'This folder has no palier.config.ts. Run "palier init", or pass --config.',
  );
}

/** A config gets the running Palier, and its zod where the config's project has none, so it needs no install. */
function aliasesFor(path: string): Record<string, string> {
  const { exports } = createRequire(import.meta.url)(inPackage('package.json'));
  const entries = Object.entries<{ default?: string }>(exports).flatMap(([name, { default: file }]) =>
    file ? [[`palier${name.slice(1)}`, inPackage(file)]] : [],
  );
  const palier = Object.fromEntries(entries);
  try {
    createRequire(path).resolve('zod');
    return palier;
  } catch {
    return { ...palier, zod: dirname(createRequire(import.meta.url).resolve('zod/package.json')) };
  }
}

/** All that a config file exports, unchecked. With `cacheDir`, compiled TypeScript is kept there for the next process. */
export function importConfig(path: string, cacheDir?: string): Promise<Record<string, unknown>> {
  return createJiti(import.meta.url, {
    alias: aliasesFor(path),
    fsCache: cacheDir ?? false,
    interopDefault: false,
  }).import(path);
}

/** Loads a TypeScript or JavaScript config with no build step. The paths of the files that it names come back absolute. */
export async function loadConfig(file?: string, cacheDir?: string): Promise<Config> {
  const path = findConfig(file);
  try {
    const loaded = await importConfig(path, cacheDir);
    if (!isObject(loaded) || !loaded.default) throw new Error('It must end with: export default defineConfig({ … })');
    const config = defineConfig(loaded.default as Config);
    const beside = (name: string): string => resolve(dirname(path), name);
    const agents = config.agents.map((agent) =>
      agent.criticalCases ? { ...agent, criticalCases: beside(agent.criticalCases) } : agent,
    );
    return { ...config, agents, ...(config.policy ? { policy: beside(config.policy) } : {}) };
  } catch (cause) {
    throw new PalierError('invalid_config', `${path}: ${messageOf(cause)}`, { cause });
  }
}
