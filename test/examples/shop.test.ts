import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { inTerminal, ROOT, run } from '../cli/palier.ts';
import { childrenOf, isAlive } from '../stack/process-table.ts';
import { scratch } from '../stack/scratch.ts';

const DEMO = join(ROOT, 'examples/shop/demo.js');

const descendantsOf = (pid) => childrenOf(pid).flatMap((child) => [child, ...descendantsOf(child)]);

/** Runs the demo, and notes its processes once they have all started. */
async function demo(whenRunning) {
  const TMPDIR = scratch();
  let processes;
  const onOutput = (text, child) => {
    if (processes || !text.includes('1. A read')) return;
    processes = descendantsOf(child.pid);
    whenRunning?.(child);
  };
  const result = await run(process.execPath, [DEMO], { env: { TMPDIR }, detached: true, onOutput });
  expect(processes.length).toBeGreaterThanOrEqual(4);
  expect(processes.filter(isAlive)).toEqual([]);
  expect(readdirSync(TMPDIR)).toEqual([]);
  return result;
}

test('the demo pays one refund through the death of a worker, and leaves nothing behind', async () => {
  const { code, stdout, stderr } = await demo();
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(stdout).toMatch(
    /denied[\s\S]*compensated[\s\S]*SIGKILL[\s\S]*database: 1, of 42.00[\s\S]*known by lookup[\s\S]*journal verifies/,
  );
});

test('Ctrl-C leaves nothing behind', async () => {
  // A terminal signals the whole process group.
  const { code, stderr } = await demo((child) => process.kill(-child.pid, 'SIGINT'));
  expect({ code, stderr }).toEqual({ code: 130, stderr: '' });
});

test('in a terminal the refund can be rejected', async () => {
  const { code, stdout } = await inTerminal([process.execPath, DEMO], 'n\n');
  expect(stdout).toMatch(/rejected[\s\S]*database: 0[\s\S]*journal verifies/);
  expect(code).toBe(0);
});
