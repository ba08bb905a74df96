import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { acceptsConnections, freePort, runProcess, startProcess } from '../../devtools/stack/processes.ts';
import { retryTakenPort } from '../../devtools/stack/servers.ts';
import { eventually, isAlive } from './process-table.ts';
import { scratch } from './scratch.ts';

const FOREVER = "console.log('up'); setInterval(() => {}, 1000)";
const node = (script, options = {}) =>
  startProcess({ name: 'The child', command: process.execPath, args: ['--eval', script], ...options });

test("the PID is the program's own, and arguments reach it untouched", async () => {
  const args = ['two words', '$HOME', '`id`; *', ''];
  const script = 'console.log(JSON.stringify([process.pid, ...process.argv.slice(1)])); process.exitCode = 3';
  const child = startProcess({ command: process.execPath, args: ['--eval', script, ...args] });
  expect(await child.exited).toEqual({ code: 3, signal: null });
  expect(JSON.parse(child.output())).toEqual([child.pid, ...args]);
});

test('a server is ready once it accepts connections', async () => {
  const port = await freePort();
  const child = node(`require('net').createServer((socket) => socket.destroy()).listen(${port}, '127.0.0.1')`);
  await child.ready(() => acceptsConnections(port));
  expect(await child.stop()).toEqual({ code: null, signal: 'SIGTERM' });
  expect(await acceptsConnections(port)).toBe(false);
});

test('a frozen child still gets to handle SIGTERM', async () => {
  const child = node(`process.on('SIGTERM', () => process.exit(7)); ${FOREVER}`);
  await child.ready(/up/);
  child.kill('SIGSTOP');
  expect(await child.stop(60_000)).toEqual({ code: 7, signal: null });
});

test('a child that ignores SIGTERM is killed after the grace, and stopping again changes nothing', async () => {
  const child = node(`process.on('SIGTERM', () => {}); ${FOREVER}`);
  await child.ready(/up/);
  expect(await child.stop(50)).toEqual({ code: null, signal: 'SIGKILL' });
  expect(await child.stop()).toEqual({ code: null, signal: 'SIGKILL' });
});

test("a killed child's own children go with it", async () => {
  const child = startProcess({ command: 'sh', args: ['-c', 'sleep 600 & echo $!; wait'] });
  await child.ready(/\d+\n/);
  const grandchild = Number(child.output());
  expect(isAlive(grandchild)).toBe(true);
  child.kill();
  await eventually(() => !isAlive(grandchild));
});

test('a child that exits before it is ready is reported with its last words', async () => {
  await expect(node("console.error('no licence'); process.exit(2)").ready(/up/)).rejects.toMatchObject({
    code: 'setup_failed',
    message: 'The child exited with code 2 before it was ready.\nno licence',
  });
});

test('a child that never gets ready is stopped, even if the probe hangs', async () => {
  const child = node(FOREVER);
  await expect(child.ready(() => new Promise(() => {}), 100)).rejects.toThrow('not ready within 100 ms');
  expect(isAlive(child.pid)).toBe(false);
});

test("a log file is appended to, and an earlier run's lines do not count", async () => {
  const output = { file: join(scratch(), 'logs', 'child.log') };
  await node("console.log('first')", { output }).exited;
  const second = node("console.error('second')", { output });
  await second.exited;
  expect(second.output()).toBe('second\n');
  expect(readFileSync(output.file, 'utf8')).toBe('first\nsecond\n');
});

test('a missing program or folder is named', async () => {
  const missing = join(scratch(), 'missing');
  await expect(runProcess({ command: missing })).rejects.toThrow(missing);
  await expect(runProcess({ command: 'true', cwd: missing })).rejects.toThrow(missing);
});

test('a run that takes too long is ended', async () => {
  await expect(runProcess({ command: 'sleep', args: ['600'] }, 50)).rejects.toThrow('did not finish within 50 ms');
});

test.each([
  ['bind: address already in use', 3],
  ['disk full', 1],
])('a start that fails with "%s" is tried %i time(s)', async (message, expected) => {
  let attempts = 0;
  const start = async () => {
    attempts++;
    throw new Error(message);
  };
  await expect(retryTakenPort(start)).rejects.toThrow(message);
  expect(attempts).toBe(expected);
});
