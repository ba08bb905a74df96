// Installs Palier as a user would, in empty folders outside the checkout, and takes a first task to its end in each.
// Usage: node scripts/check-package.js [tarball] [git]. The git URL gives the last commit, without uncommitted changes.
// It needs the npm registry, and takes minutes where SQLite has to be compiled.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { pathToFileURL } from 'node:url';
import { root, runScript } from './project.js';

const COMMAND_MS = 20 * 60_000;
const START_MS = 5 * 60_000;

// Neither the shell's own Palier nor an outer `npm run` may reach the new project.
const FOREIGN = /^(PALIER_(?!CACHE_DIR$)|TEMPORAL_(?!CLI$)|npm_(package_|lifecycle_|config_local_prefix))/;
const env = { JOBS: 'max', ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !FOREIGN.test(name))) };

function run(cwd, command, ...args) {
  console.log(`$ ${command} ${args.join(' ')}`);
  return execFileSync(command, args, { cwd, env, encoding: 'utf8', stdio: ['ignore', 'pipe', 2], timeout: COMMAND_MS });
}

// `--no` keeps npx from fetching another package of this name if ours is not there.
const PALIER = ['--no', '--', 'palier'];

/** What to give `npm install`, for each way of getting Palier. */
const SOURCES = {
  tarball: (scratch) => join(scratch, run(root, 'npm', 'pack', '--silent', '--pack-destination', scratch).trim()),
  git: () => `git+${pathToFileURL(root).href.replace(/\/$/, '')}#${run(root, 'git', 'rev-parse', 'HEAD').trim()}`,
};

async function withDev(cwd, work) {
  console.log('$ npx palier dev');
  const dev = spawn('npx', [...PALIER, 'dev', '--port', '0'], {
    cwd,
    env,
    detached: true,
    stdio: ['ignore', 'pipe', 2],
  });
  const ended = once(dev, 'close');
  // npx does not pass every signal on, so the whole group is stopped, as Ctrl-C does.
  const stop = () => dev.exitCode === null && dev.signalCode === null && process.kill(-dev.pid, 'SIGINT');
  const timer = setTimeout(stop, START_MS);
  process.once('SIGINT', stop);
  try {
    await new Promise((resolve, reject) => {
      createInterface({ input: dev.stdout }).on('line', (line) => line.includes('Palier is ready') && resolve());
      void ended.then(() => reject(new Error('palier dev ended before it was ready.')));
    });
    work();
  } finally {
    clearTimeout(timer);
    process.off('SIGINT', stop);
    stop();
    await ended;
  }
}

async function check(name, scratch) {
  const cwd = join(scratch, name);
  mkdirSync(cwd);
  const startedAt = Date.now();
  // The prefix keeps npm from settling on a project in a folder above.
  run(cwd, 'npm', 'install', '--prefix', '.', '--no-audit', '--no-fund', SOURCES[name](scratch));
  const palier = (...args) => JSON.parse(run(cwd, 'npx', ...PALIER, ...args, '--json'));
  const { start, next } = palier('init');
  assert.deepEqual(start, ['npx palier dev']);

  await withDev(cwd, () => {
    for (const line of next) run(cwd, '/bin/sh', '-c', line);
    const { status, steps } = palier('task', 'show', 'first');
    const outcome = [status, ...steps.map((step) => `${step.call} ${step.status}`)];
    assert.deepEqual(outcome, ['completed', 'get_order read', 'flag_order verified', 'refund_order verified']);
    const { items } = palier('approval', 'list', '--status', 'approved');
    assert.deepEqual(
      items.map(({ tool }) => tool),
      ['refund_order'],
    );
    console.log(`${name}: ${outcome.join(', ')}, in ${Math.round((Date.now() - startedAt) / 1000)} s.\n`);
  });
}

await runScript(async () => {
  const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SOURCES);
  const unknown = names.find((name) => !Object.hasOwn(SOURCES, name));
  if (unknown) throw new Error(`There is no source ${unknown}. Name tarball, git, or neither for both.`);
  const scratch = mkdtempSync(join(tmpdir(), 'palier-package-'));
  try {
    for (const name of names) await check(name, scratch);
  } catch (error) {
    throw new Error(`${error.message}\nThe folders are kept in ${scratch}.`);
  }
  rmSync(scratch, { recursive: true, force: true });
});
