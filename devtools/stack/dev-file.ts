import { join } from 'node:path';
import { z } from 'zod';
import { readTextFile } from '../../config/files.ts';
import { validate } from '../../domain/errors.ts';
import { parseJson } from '../../domain/json.ts';
import { inPackage } from '../../domain/version.ts';

export const DEFAULT_DATA_DIR = '.palier';
export const DEFAULT_PORT = 7400;
export const BIN = inPackage('bin/palier.js');

/** How to reach a running `palier dev`. */
const DevFile = z.object({
  url: z.string(),
  /** An admin's API key. */
  apiKey: z.string(),
  /** The API key of a second person, since whoever starts a task cannot approve it. */
  approverKey: z.string(),
  /** The environment variables with which to start another `palier worker`. */
  env: z.record(z.string(), z.string()),
});
export type DevFile = z.infer<typeof DevFile>;

export function devFileIn(dataDir: string): string {
  return join(dataDir, 'dev.json');
}

export async function readDevFile(dataDir: string): Promise<DevFile> {
  const path = devFileIn(dataDir);
  return validate(DevFile, parseJson(await readTextFile(path), path), path, 'invalid_file');
}
