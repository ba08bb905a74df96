import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { codeOf, isPalierError, messageOf, PalierError } from '../../domain/errors.ts';

export const MAX_LINE_BYTES = 128 * 2 ** 20;

const READ_FAULTS: Record<string, string> = { ENOENT: 'there is no such file', EACCES: 'permission is denied' };

export interface Line {
  text: string;
  /** Starts at 1, and counts blank lines too. */
  number: number;
}

const NEWLINES = { 'utf-8': Buffer.of(10), 'utf-16le': Buffer.of(10, 0), 'utf-16be': Buffer.of(0, 10) };

/** In UTF-16 the bytes of a newline also occur across two characters. */
function findNewline(chunk: Buffer, newline: Buffer, from: number): number {
  let at = chunk.indexOf(newline, from);
  while (at >= 0 && at % newline.length !== 0) at = chunk.indexOf(newline, at + 1);
  return at;
}

/** Splits before it decodes, so that a bad byte is blamed on its own line. */
async function* split(file: string): AsyncGenerator<Line> {
  let encoding: keyof typeof NEWLINES | undefined;
  let parts: Buffer[] = [];
  let bytes = 0;
  let number = 1;

  const keep = (part: Buffer): void => {
    parts.push(part);
    bytes += part.length;
    if (bytes <= MAX_LINE_BYTES) return;
    throw new PalierError('too_large', `${file}:${number}: The line is over the limit of ${MAX_LINE_BYTES} bytes.`);
  };
  const take = (): Line => {
    const whole = Buffer.concat(parts);
    [parts, bytes] = [[], 0];
    try {
      // Each line loses its own byte order mark, which files joined by `cat` have in their middle.
      return { text: new TextDecoder(encoding, { fatal: true }).decode(whole), number: number++ };
    } catch {
      throw new PalierError('invalid_file', `${file}:${number}: The line is not UTF-8 text. Save the file as UTF-8.`);
    }
  };

  for await (const chunk of createReadStream(file) as AsyncIterable<Buffer>) {
    encoding ??= getBOMEncoding(chunk) ?? 'utf-8';
    const newline = NEWLINES[encoding];
    let from = 0;
    for (let at = findNewline(chunk, newline, 0); at >= 0; at = findNewline(chunk, newline, from)) {
      keep(chunk.subarray(from, at));
      yield take();
      from = at + newline.length;
    }
    keep(chunk.subarray(from));
  }
  yield take();
}

/** The lines of a file that are not blank, holding only one in memory. */
export async function* readLines(file: string): AsyncGenerator<Line> {
  try {
    const found = await stat(file);
    if (found.isDirectory()) throw new Error('it is a folder');
    if (!found.isFile()) throw new Error('it is a pipe or a device, and a replay reads it twice. Save it to a file');
    for await (const line of split(file)) if (/\S/.test(line.text)) yield line;
  } catch (error) {
    if (isPalierError(error)) throw error;
    const why = READ_FAULTS[codeOf(error) ?? ''] ?? messageOf(error);
    throw new PalierError('invalid_file', `${file} cannot be read: ${why}.`);
  }
}
