// How long `palier dev` takes to be ready in a new project, and a command to answer.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs, promisify } from 'node:util';
import { shown, spread } from './site.js';

const BIN = fileURLToPath(new URL('../bin/palier.js', import.meta.url));
const [STARTS, COMMANDS] = [5, 4];
const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^PALIER_(URL|API_KEY)$/.test(name)));
const cwd = mkdtempSync(join(tmpdir(), 'palier-bench-'));
const palier = (...args) => promisify(execFile)(process.execPath, [BIN, ...args], { cwd, env });

async function timed(work) {
  const from = performance.now();
  await work();
  return performance.now() - from;
}

const times = { devMs: [], commandMs: [], nodeMs: [] };
try {
  await palier('init');
  for (let start = 0; start < STARTS; start += 1) {
    rmSync(join(cwd, '.palier'), { recursive: true, force: true });
    const dev = spawn(process.execPath, [BIN, 'dev', '--port', '0'], {
      cwd,
      env,
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    const ended = once(dev, 'close');
    const ready = new Promise((resolve, reject) => {
      dev.stdout.on('data', (text) => text.includes('Palier is ready') && resolve());
      void ended.then(() => reject(new Error('palier dev ended.')));
    });
    try {
      times.devMs.push(await timed(() => ready));
      for (let command = 0; command < COMMANDS; command += 1) {
        times.commandMs.push(await timed(() => palier('task', 'list')));
        times.nodeMs.push(await timed(() => promisify(execFile)(process.execPath, ['--eval', ''])));
      }
    } finally {
      dev.kill();
      await ended;
    }
  }
} finally {
  rmSync(cwd, { recursive: true, force: true });
}
const figures = Object.fromEntries(Object.entries(times).map(([name, all]) => [name, spread(all)]));
const { json } = parseArgs({ options: { json: { type: 'boolean' } } }).values;
const lines = [
  `palier dev, on a new folder, is ready in ${shown(figures.devMs)} ms.`,
  `palier task list takes ${shown(figures.commandMs)} ms, of which starting Node is ${shown(figures.nodeMs)} ms.`,
];
console.log(json ? JSON.stringify(figures) : lines.join('\n'));
