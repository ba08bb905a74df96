import type { ChildProcess } from 'node:child_process';
import { closeSync, fstatSync, mkdirSync, openSync, readSync } from 'node:fs';
import { dirname } from 'node:path';

/** Where a child writes: to memory, to this process's own streams, or to the end of a file. */
export type Output = 'capture' | 'inherit' | { file: string };

const TAIL_LENGTH = 64 * 1024;

export interface OpenOutput {
  stdio: 'pipe' | 'inherit' | number;
  /** To be called once the child is spawned. */
  attach(child: ChildProcess): void;
  tail(): string;
}

export function openOutput(output: Output): OpenOutput {
  if (output === 'inherit') return { stdio: 'inherit', attach: () => {}, tail: () => '' };
  if (output === 'capture') return captureInMemory();
  mkdirSync(dirname(output.file), { recursive: true });
  const descriptor = openSync(output.file, 'a', 0o600);
  const start = fstatSync(descriptor).size;
  return { stdio: descriptor, attach: () => closeSync(descriptor), tail: () => readTail(output.file, start) };
}

function captureInMemory(): OpenOutput {
  let text = '';
  const keep = (chunk: string) => {
    text = (text + chunk).slice(-TAIL_LENGTH);
  };
  return {
    stdio: 'pipe',
    attach(child) {
      for (const stream of [child.stdout, child.stderr]) stream?.setEncoding('utf8').on('data', keep);
    },
    tail: () => text,
  };
}

/** Reads nothing before `start`, so that an earlier run's lines are never taken for this one's. */
function readTail(file: string, start: number): string {
  let descriptor: number;
  try {
    descriptor = openSync(file, 'r');
  } catch {
    return '';
  }
  try {
    const buffer = Buffer.alloc(TAIL_LENGTH);
    const from = Math.max(start, fstatSync(descriptor).size - TAIL_LENGTH);
    return buffer.toString('utf8', 0, readSync(descriptor, buffer, 0, TAIL_LENGTH, from));
  } finally {
    closeSync(descriptor);
  }
}
