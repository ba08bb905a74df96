// The processes and files of the demo, and their removal.
import { spawn } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const BIN = fileURLToPath(new URL('../../bin/palier.js', import.meta.url));
const CONFIG = fileURLToPath(new URL('./palier.config.js', import.meta.url));

/** The shell's settings for some other Palier or Temporal must not reach this one. */
const inherited = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^(PALIER_(?!CACHE_DIR$)|TEMPORAL_(?!CLI$))/.test(name)),
);

export class Stage {
  dir = mkdtempSync(join(tmpdir(), 'palier-shop-'));
  #children = new Map();
  #isClosed = false;
  #fail;
  /** Rejects if a process ends that was not told to. */
  failure = new Promise((_resolve, reject) => {
    this.#fail = reject;
  });

  #start(args, { env, readyText, stopSignal }) {
    if (this.#isClosed) throw new Error('The demo has ended.');
    const child = spawn(process.execPath, [BIN, ...args, '--config', CONFIG], {
      env: { ...inherited, ...env },
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    let output = '';
    const ended = new Promise((resolve) => child.once('close', resolve));
    void ended.then(() => child.killed || this.#fail(new Error(`palier ${args[0]} ended:\n${output}`)));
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
    const args = ['dev', '--data', data, '--port', '0', '--workers', '0'];
    await this.#start(args, { readyText: 'Palier is ready', stopSignal: 'SIGTERM' });
    return JSON.parse(readFileSync(join(data, 'dev.json'), 'utf8'));
  }

  /** Gives the worker's PID. */
  startWorker(env) {
    return this.#start(['worker'], { env, readyText: 'The worker is ready', stopSignal: 'SIGKILL' });
  }

  /** Ends one of this stage's own processes as a crash would. Gives the signal that it died of. */
  async kill(pid) {
    const { child, ended } = this.#children.get(pid);
    child.kill('SIGKILL');
    await ended;
    return child.signalCode;
  }

  async close() {
    this.#isClosed = true;
    const children = [...this.#children.values()];
    for (const { child, stopSignal } of children) child.kill(stopSignal);
    await Promise.all(children.map(({ ended }) => ended));
    rmSync(this.dir, { recursive: true, force: true });
  }
}
