import { spawnSync } from 'node:child_process';
import { readJson, root } from './project.js';

export function checkNodeVersion() {
  const wanted = readJson('package.json').engines.node.replace('>=', '');
  if (process.versions.node.localeCompare(wanted, 'en', { numeric: true }) < 0) {
    throw new Error(`Palier needs Node.js ${wanted} or later, and this is ${process.versions.node}.`);
  }
}

/** Installs what package-lock.json names, development tools included, unless all of it is there. */
export function installDependencies() {
  if (!fitsLockfile()) {
    console.error('Installing dependencies. If SQLite has to be compiled, this takes a few minutes...');
    npm('ci', '--include=dev', '--include=optional', '--no-audit', '--no-fund');
  }
  if (!sqliteLoads()) {
    console.error('Rebuilding SQLite for this version of Node.js...');
    npm('rebuild', 'better-sqlite3');
  }
}

/** npm writes its own copy of the lockfile last, so an interrupted installation does not count. */
function fitsLockfile() {
  const lockfile = readJson('package-lock.json');
  if (!lockfile) throw new Error('package-lock.json is missing or damaged. Restore it from the repository.');
  if (!readJson('node_modules/.package-lock.json')) return false;
  return Object.entries(lockfile.packages).every(([path, locked]) => {
    if (!path.startsWith('node_modules/')) return true;
    const installed = readJson(path, 'package.json');
    return installed ? installed.version === locked.version : locked.optional || locked.devOptional;
  });
}

function sqliteLoads() {
  const probe = "new (require('better-sqlite3'))(':memory:').close()";
  return spawnSync(process.execPath, ['--eval', probe], { cwd: root, stdio: 'ignore' }).status === 0;
}

/** Output goes to standard error. Flags of an outer npm command, such as `pack --dry-run`, are not inherited. */
function npm(...args) {
  const { status, error } = spawnSync('npm', [...args, '--no-dry-run', '--no-json'], {
    cwd: root,
    // JOBS lets the compiler use every core.
    env: { JOBS: 'max', ...process.env, PALIER_SETUP_RUNNING: '1' },
    stdio: ['ignore', 2, 2],
  });
  if (status !== 0) throw new Error(`\`npm ${args[0]}\` failed${error ? `: ${error.message}` : '; see above'}.`);
}
