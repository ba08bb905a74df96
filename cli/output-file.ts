import { open, realpath, rename, rm, stat } from 'node:fs/promises';
import { codeOf, isPalierError, messageOf, PalierError } from '../domain/errors.ts';

type Chunks = Iterable<string> | AsyncIterable<string>;

const WRITE_FAULTS: Record<string, string> = {
  ENOENT: 'its folder does not exist',
  EISDIR: 'it is a folder',
  EACCES: 'permission is denied',
  ENOSPC: 'the disk is full',
};

async function fill(path: string, chunks: Chunks): Promise<void> {
  const file = await open(path, 'w', 0o600);
  try {
    for await (const chunk of chunks) await file.writeFile(chunk);
  } finally {
    await file.close();
  }
}

/** A file appears whole or not at all, so a failed export neither passes for a full one nor destroys an earlier one. */
export async function writeOutputFile(path: string, chunks: Chunks): Promise<void> {
  const target = await realpath(path).catch(() => path);
  const draft = `${target}.${process.pid}.partial`;
  try {
    const existing = await stat(path).catch(() => undefined);
    // A pipe or a device is written to, never replaced.
    if (existing && !existing.isFile()) return await fill(path, chunks);
    await fill(draft, chunks);
    await rename(draft, target);
  } catch (error) {
    await rm(draft, { force: true }).catch(() => {});
    if (isPalierError(error)) throw error;
    const why = WRITE_FAULTS[codeOf(error) ?? ''] ?? messageOf(error);
    throw new PalierError('invalid_file', `${path} cannot be written: ${why}.`);
  }
}

/** Keeps pace with the reader, and stops once it has left. Tells whether all was written. */
export async function writeStandardOutput(chunks: Chunks): Promise<boolean> {
  for await (const chunk of chunks) {
    if (await new Promise((resolve) => process.stdout.write(chunk, resolve))) return false;
  }
  return true;
}
