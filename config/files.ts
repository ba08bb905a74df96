import { readFile, stat } from 'node:fs/promises';
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { codeOf, messageOf, PalierError } from '../domain/errors.ts';
import { LIMITS } from '../domain/limits.ts';

const READ_FAULTS: Record<string, string> = {
  ENOENT: 'there is no such file',
  EISDIR: 'it is a folder',
  EACCES: 'permission is denied',
  ERR_ENCODING_INVALID_ENCODED_DATA: 'it is not UTF-8 text. Save it as UTF-8',
};

/** Reads a user's text file: UTF-8, or UTF-16 with a byte order mark. The mark is dropped; a bad byte is an error. */
export async function readTextFile(path: string, maxBytes: number = LIMITS.valueBytes): Promise<string> {
  try {
    if ((await stat(path)).size > maxBytes) throw new Error(`it is over the limit of ${maxBytes} bytes`);
    const bytes = await readFile(path);
    return new TextDecoder(getBOMEncoding(bytes) ?? 'utf-8', { fatal: true }).decode(bytes);
  } catch (error) {
    throw new PalierError(
      'invalid_file',
      `${path} cannot be read: ${READ_FAULTS[codeOf(error) ?? ''] ?? messageOf(error)}.`,
    );
  }
}
