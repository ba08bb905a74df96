import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import pg from 'pg';
import { startProcess } from '../../devtools/stack/processes.ts';
import { childrenOf, eventually, isAlive } from './process-table.ts';

async function startParent(scenario) {
  const script = fileURLToPath(new URL('parent.js', import.meta.url));
  const parent = startProcess({ command: process.execPath, args: [script, scenario] });
  await parent.ready(/^\{.*\}$/m);
  const report = JSON.parse(parent.output().match(/^\{.*\}$/m)[0]);
  // Guardians, and the children's own children, have to go as well.
  const family = [...childrenOf(parent.pid), ...report.pids.flatMap(childrenOf)];
  expect(family).toEqual(expect.arrayContaining(report.pids));
  return { parent, family, ...report };
}

/** A terminal sends Ctrl-C to the whole foreground process group. */
const pressCtrlC = (parent) => process.kill(-parent.pid, 'SIGINT');

test('a parent that is SIGKILLed leaves no child, even a frozen one or one that ignores SIGTERM', async () => {
  const { parent, family } = await startParent('programs');
  parent.kill('SIGKILL');
  await eventually(() => !family.some(isAlive));
});

test('a parent that does not handle Ctrl-C leaves no server and no temporary cluster', async () => {
  const { parent, family, url } = await startParent('servers');
  const client = new pg.Client(url);
  await client.connect();
  const dataDir = dirname((await client.query('show data_directory')).rows[0].data_directory);
  await client.end();
  expect(existsSync(dataDir)).toBe(true);

  pressCtrlC(parent);
  await eventually(() => !family.some(isAlive));
  expect(existsSync(dataDir)).toBe(false);
});

test('Ctrl-C reaches only the parent, which stops its children and then ends by itself', async () => {
  const { parent, family } = await startParent('orderly');
  pressCtrlC(parent);
  expect(await parent.exited).toEqual({ code: 0, signal: null });
  expect(parent.output()).toContain('SIGINT then SIGTERM SIGTERM');
  await eventually(() => !family.some(isAlive));
});
