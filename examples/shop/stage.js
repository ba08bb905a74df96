// The processes and files of the demo, and their removal.
import { spawn } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { constants, tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const BIN = fileURLToPath(new URL('../../bin/palier.js', import.meta.url));

/** The shell's settings for some other Palier or Temporal must not reach this one. */
const inherited = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(PALIER_(?!CACHE_DIR$)|TEMPORAL_(?!CLI$))/.test(name)),
);

class Stage {
  dir = mkdtempSync(join(tmpdir(), 'palier-shop-'));
  #children = new Map();
  #closers = [];
  #isClosed = false;
  #fail;
  /** Rejects if a process ends that was not told to. */
  failure = new Promise((_resolve, reject) => {
    this.#fail = reject;
  });

  #config;

  constructor(config) {
    this.#config = fileURLToPath(config);
  }

  /** Starts a Node program, and gives its PID once it has printed `readyText`. */
  start(args, { env, readyText, stopSignal = 'SIGKILL' }) {
    if (this.#isClosed) throw new Error('The demo has ended.');
    const child = spawn(process.execPath, args, {
      env: { ...inherited, ...env },
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    let output = '';
    const ended = new Promise((resolve) => child.once('close', resolve));
    void ended.then(() => child.killed || this.#fail(new Error(`${args.join(' ')} ended:\n${output}`)));
    this.#children.set(child.pid, { child, ended, stopSignal });
    return new Promise((resolve) => {
      for (const stream of [child.stdout, child.stderr]) {
        stream.on('data', (chunk) => {
          output += chunk;
          if (output.includes(readyText)) resolve(child.pid);
        });
      }
    });
  }

  /** Starts Temporal, the store and the server. Gives their `dev.json`. */
  async startPalier() {
    const data = join(this.dir, 'palier');
    const args = [BIN, 'dev', '--config', this.#config, '--data', data, '--port', '0', '--workers', '0'];
    await this.start(args, { readyText: 'Palier is ready', stopSignal: 'SIGTERM' });
    return JSON.parse(readFileSync(join(data, 'dev.json'), 'utf8'));
  }

  /** Gives the worker's PID. */
  startWorker(env) {
    return this.start([BIN, 'worker', '--config', this.#config], { env, readyText: 'The worker is ready' });
  }

  /** Ends one of this stage's own processes as a crash would. Gives the signal that it died of. */
  async kill(pid) {
    const { child, ended } = this.#children.get(pid);
    child.kill('SIGKILL');
    await ended;
    return child.signalCode;
  }

  /** Has `close` called before the processes are stopped. */
  atEnd(close) {
    this.#closers.push(close);
  }

  async close() {
    this.#isClosed = true;
    for (const close of this.#closers) await close();
    const children = [...this.#children.values()];
    for (const { child, stopSignal } of children) child.kill(stopSignal);
    await Promise.all(children.map(({ ended }) => ended));
    rmSync(this.dir, { recursive: true, force: true });
  }
}

/** Plays a demo on a stack of its own, and removes that stack however the demo ends. */
export async function onStage(config, play) {
  const interrupted = new Promise((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => resolve(signal));
  });
  // A reader that leaves early must not keep the demo from cleaning up.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});
  const stage = new Stage(config);
  try {
    const signal = await Promise.race([interrupted, play(stage), stage.failure]);
    if (signal) process.exitCode = 128 + constants.signals[signal];
  } catch (error) {
    console.error(`\nThe demo failed: ${error.message}`);
    process.exitCode = 1;
  }
  await stage.close();
  process.stdout.write('', () => process.exit());
}
