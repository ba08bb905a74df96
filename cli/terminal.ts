import type { Logger } from '../config/log.ts';
import { createLogger } from '../config/log.ts';
import { codeOf } from '../domain/errors.ts';
import { inert } from '../domain/text.ts';

export { inert };

/** Every line is made inert here, so that no view can forget to. */
export function asText(lines: readonly string[]): string {
  return lines.map((line) => `${inert(line)}\n`).join('');
}

export function jsonLines(value: unknown): string[] {
  return JSON.stringify(value, null, 2).split('\n');
}

/** Results go to standard output. */
export function print(lines: readonly string[]): void {
  process.stdout.write(asText(lines));
}

/** Errors, hints and progress go to standard error, out of the way of a pipe. */
export function tell(lines: readonly string[]): void {
  process.stderr.write(asText(lines));
}

/** Says why a command that has printed its answer counts as failed. */
export function fail(why: string): void {
  tell([why]);
  process.exitCode = 1;
}

/** A reader that leaves early, as `head` does, is no failure, and must not stop a process that has children to end. */
export function ignoreClosedPipes(): void {
  process.stderr.on('error', () => {});
  process.stdout.on('error', (error) => {
    if (['EPIPE', 'EIO', 'ERR_STREAM_DESTROYED'].includes(codeOf(error) ?? '')) return;
    tell([`error: The output could not be written: ${error.message}`]);
    process.exitCode = 1;
  });
}

/** Resolves once all that was written has left this process, or can no longer leave it. */
export async function flushed(): Promise<void> {
  await Promise.all(
    [process.stdout, process.stderr].map((stream) => new Promise((resolve) => stream.write('', resolve))),
  );
  // A failed write is reported a turn later.
  await new Promise(setImmediate);
}

/** A word as a shell must be given it. */
export function quoted(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/** The log of a process that may be watched in a terminal: masked JSON lines that hold only inert text. */
export function createProcessLog(): Logger {
  return createLogger(undefined, { write: (line) => tell([line.trimEnd()]) });
}
