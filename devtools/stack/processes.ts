import { type ChildProcess, spawn } from 'node:child_process';
import { closeSync, fstatSync, mkdirSync, openSync, readSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, PalierError } from '../../domain/errors.ts';
import { guard } from '../../integrations/guardian.ts';

export { acceptsConnections, freePort } from './servers.ts';

export interface ProcessOptions {
  command: string;
  args?: string[];
  /** What errors call it. Default: the command's file name. */
  name?: string;
  /** The whole environment. Default: this process's. */
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  /** Default: `capture`. */
  output?: Output;
  /** The account to run as, which only root may choose. */
  user?: { uid: number; gid: number } | undefined;
  /** The signal that asks it to stop. Default: SIGTERM. */
  stopSignal?: NodeJS.Signals;
  /** A folder to remove if this process dies while the child runs. */
  scratchDir?: string | undefined;
}

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

export interface LocalProcess {
  /** The program's own PID, not a wrapper's. */
  readonly pid: number;
  readonly running: boolean;
  /** Never rejects. */
  readonly exited: Promise<Exit>;
  /** The last 64 KiB that it wrote. Empty when its output is inherited. */
  output(): string;
  /**
   * Waits until a probe gives true (throwing counts as false), or until the output matches a pattern. If the program
   * exits or time runs out first, it is stopped and the error holds its last lines. Default: 60 s.
   */
  ready(condition: RegExp | (() => boolean | Promise<boolean>), timeoutMs?: number): Promise<void>;
  /** Sends a signal, SIGKILL by default. Does nothing once the program has exited. */
  kill(signal?: NodeJS.Signals): void;
  /** Asks it to stop, even if it is frozen, and kills it after the grace. Default: 10 s. */
  stop(graceMs?: number): Promise<Exit>;
}

const PROBE_INTERVAL_MS = 25;
const OUTPUT_DRAIN_MS = 250;

// The shell waits for a line on standard input before it runs the program. That line is sent once the guardian
// (integrations/guardian.ts) is watching, so the program never runs without one.
const GATE = 'read -r _ && exec "$@" </dev/null';

/**
 * Starts a program in a session of its own, out of reach of the terminal's Ctrl-C. Neither it nor the rest of its
 * process group outlives this process, however this process ends.
 *
 * `execa` cannot promise that (test/stack/orphans.test.ts): its clean-up runs inside the parent, so not after a SIGKILL,
 * skips detached children, and signals the child but not its group.
 */
export function startProcess(options: ProcessOptions): LocalProcess {
  const { command, args = [], name = basename(command), stopSignal = 'SIGTERM' } = options;
  const output = openOutput(options.output ?? 'capture');
  const child = spawn('/bin/sh', ['-c', GATE, 'palier', command, ...args], {
    detached: true,
    env: options.env ?? process.env,
    cwd: options.cwd,
    stdio: ['pipe', output.stdio, output.stdio],
    ...options.user,
  });
  output.attach(child);
  // A failed start shows as a missing PID, and an early death as an exit.
  child.on('error', () => {});
  child.stdin?.on('error', () => {});
  const { pid } = child;
  const dismiss = pid === undefined ? undefined : guard(pid, stopSignal, options.scratchDir);
  child.stdin?.end(dismiss ? '\n' : '');
  if (pid === undefined || !dismiss) {
    const folder = options.cwd ?? process.cwd();
    throw new PalierError('setup_failed', `${name} could not be started. It needs /bin/sh and the folder ${folder}.`);
  }

  let running = true;
  const drained = new Promise((resolve) => child.once('close', resolve));
  const exited = new Promise<Exit>((resolve) => {
    child.once('exit', (code, signal) => {
      running = false;
      killGroup(pid);
      dismiss();
      // Bounded, since a descendant that left the group may hold the pipes open.
      void within(OUTPUT_DRAIN_MS, drained).then(() => resolve({ code, signal }));
    });
  });

  const local: LocalProcess = {
    pid,
    exited,
    get running() {
      return running;
    },
    output: output.tail,
    kill(signal = 'SIGKILL') {
      if (running) child.kill(signal);
    },
    async stop(graceMs = 10_000) {
      local.kill(stopSignal);
      local.kill('SIGCONT');
      if (!(await within(graceMs, exited))) local.kill('SIGKILL');
      return exited;
    },
    ready: (condition, timeoutMs = 60_000) =>
      waitUntilReady(local, name, 'test' in condition ? () => condition.test(output.tail()) : condition, timeoutMs),
  };
  return local;
}

/** Runs a program to its end and gives the tail of its output. Throws unless it exits with 0 in time. */
export async function runProcess(options: ProcessOptions, timeoutMs = 60_000): Promise<string> {
  const name = options.name ?? basename(options.command);
  const child = startProcess(options);
  const exit = await within(timeoutMs, child.exited);
  if (exit?.code === 0) return child.output();
  await child.stop(1000);
  throw failure(child, `${name} ${exit ? describeExit(exit) : `did not finish within ${timeoutMs} ms`}.`);
}

/**
 * Resolves at the first Ctrl-C, SIGTERM or hang-up, which from now on leave it to the caller to stop its children in
 * order and to exit. Repeats are ignored, because npm passes on a signal that the terminal has already delivered.
 */
export function interrupted(): Promise<NodeJS.Signals> {
  return new Promise((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) process.on(signal, () => resolve(signal));
  });
}

async function waitUntilReady(
  child: LocalProcess,
  name: string,
  probe: () => boolean | Promise<boolean>,
  timeoutMs: number,
): Promise<void> {
  const deadline = performance.now() + timeoutMs;
  let refusal = '';
  const attempt = async () => {
    try {
      return await probe();
    } catch (error) {
      refusal = ` The last check said: ${messageOf(error)}`;
      return false;
    }
  };
  while (child.running && performance.now() < deadline) {
    const passed = await within(deadline - performance.now(), Promise.race([attempt(), child.exited]));
    if (passed === true && child.running) return;
    await sleep(PROBE_INTERVAL_MS);
  }
  if (!child.running) throw failure(child, `${name} ${describeExit(await child.exited)} before it was ready.`);
  await child.stop(1000);
  throw failure(child, `${name} was not ready within ${timeoutMs} ms.${refusal}`);
}

function describeExit({ code, signal }: Exit): string {
  return signal ? `was ended by ${signal}` : `exited with code ${code}`;
}

function failure(child: LocalProcess, summary: string): PalierError {
  const lastLines = child.output().trim().split('\n').slice(-20).join('\n');
  return new PalierError('setup_failed', lastLines ? `${summary}\n${lastLines}` : summary);
}

function killGroup(pid: number): void {
  try {
    process.kill(-pid, 'SIGKILL');
  } catch {
    // The group is empty, as it usually is.
  }
}

/** The promise's value, or nothing if it takes longer. Leaves no timer behind. */
function within<T>(timeoutMs: number, promise: Promise<T>): Promise<T | undefined> {
  let timer: NodeJS.Timeout;
  const late = new Promise<undefined>((resolve) => {
    timer = setTimeout(() => resolve(undefined), timeoutMs);
  });
  return Promise.race([promise, late]).finally(() => clearTimeout(timer));
}

/** Where a child writes: to memory, to this process's own streams, or to the end of a file. */
type Output = 'capture' | 'inherit' | { file: string };

const TAIL_LENGTH = 64 * 1024;

interface OpenOutput {
  stdio: 'pipe' | 'inherit' | number;
  /** To be called once the child is spawned. */
  attach(child: ChildProcess): void;
  tail(): string;
}

function openOutput(output: Output): OpenOutput {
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
