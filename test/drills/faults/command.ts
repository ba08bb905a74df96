import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const PALIER = fileURLToPath(new URL('../../../bin/palier.js', import.meta.url));

/** Runs `palier drill --json` with a temporary folder of its own. Call `clean` at the end. */
function startDrill(args, env = {}) {
  const dir = mkdtempSync(join(tmpdir(), 'palier-test-'));
  chmodSync(dir, 0o711);
  const child = spawn(process.execPath, [PALIER, 'drill', '--json', ...args], {
    env: { ...process.env, ...env, TMPDIR: dir },
  });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) child[name].on('data', (chunk) => (output[name] += chunk));
  return {
    child,
    output,
    folders: () => readdirSync(dir).flatMap((name) => (name.startsWith('palier-drill-') ? join(dir, name) : [])),
    ended: once(child, 'close').then(([code]) => ({ code, report: JSON.parse(output.stdout || 'null') })),
    clean() {
      child.kill();
      rmSync(dir, { recursive: true, force: true });
    },
  };
}

/** Gives a function that starts drills, which are cleaned up after the file's tests. */
export function useDrills() {
  const drills = [];
  afterAll(() => {
    for (const drill of drills) drill.clean();
  });
  return (args, env?) => {
    drills.push(startDrill(args, env));
    return drills.at(-1);
  };
}
