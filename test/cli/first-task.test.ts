import { once } from 'node:events';
import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { childrenOf, isAlive } from '../stack/process-table.ts';
import { scratch } from '../stack/scratch.ts';
import { until } from '../support/until.ts';
import { BIN, background, devIn, palier, ROOT, run, startDev } from './palier.ts';

// One project lives through these tests, in order.
const home = scratch();
const cwd = join(home, 'my agent');
const data = join(cwd, '.palier');
let dev;

test('the commands that init and dev print lead from an empty folder to an approved and verified task', async () => {
  const { stdout, code } = await palier(['init', 'my agent'], { cwd: home });
  expect(code).toBe(0);
  const [first, second] = stdout
    .split('\n\n')
    .slice(1)
    .map((block) => block.trim().split('\n').slice(1));

  // With the default port taken, by this test or by the developer's own Palier, dev has to find another.
  const squatter = createServer().unref();
  await once(squatter.listen(7400, '127.0.0.1'), 'listening').catch(() => {});
  // `exec` makes the shell's PID that of `palier dev`, as in a terminal's foreground.
  const script = [...first.slice(0, -1), `exec ${first.at(-1)}`].join('\n');
  const child = await background('/bin/sh', ['-ec', script], /approval list --status pending\n/, { cwd: home });
  dev = { child, ...(await devIn(cwd)) };
  squatter.close();
  expect(dev.file.url).not.toMatch(/:7400$/);

  const suggested = child.output().split('in this folder:\n')[1];
  expect(await run('/bin/sh', ['-ec', suggested], { cwd })).toMatchObject({ code: 0, stderr: '' });
  const { items } = await dev.admin.approvals.list({ status: 'pending' });
  expect(items).toMatchObject([{ taskId: 'first', tool: 'refund_order' }]);

  const typed = await run('/bin/sh', ['-ec', second.join('\n')], { cwd: home });

  expect(typed).toMatchObject({ code: 0, stderr: '', stdout: expect.stringContaining('The journal is intact') });
  const task = await dev.admin.tasks.show('first');
  expect([task.status, ...task.steps.map((step) => step.status)]).toEqual([
    'completed',
    'read',
    'verified',
    'verified',
  ]);
  expect(readFileSync(join(cwd, 'orders.jsonl'), 'utf8').match(/refunded/g)).toHaveLength(1);
});

test('the test that init writes passes once Palier is installed, and leaves the orders alone', async () => {
  const orders = readFileSync(join(cwd, 'orders.jsonl'), 'utf8');
  const modules = join(cwd, 'node_modules');
  mkdirSync(modules);
  symlinkSync(ROOT, join(modules, 'palier'));
  const result = await run(process.execPath, ['--test', '--test-reporter=tap'], { cwd }).finally(() =>
    rmSync(modules, { recursive: true }),
  );
  expect(result).toMatchObject({ code: 0, stdout: expect.stringContaining('# pass 1') });
  expect(readFileSync(join(cwd, 'orders.jsonl'), 'utf8')).toBe(orders);
});

test('the state is private, and git ignores all of it', async () => {
  const paths = [data, ...readdirSync(data, { recursive: true }).map((name) => join(data, name))];
  expect(paths.filter((path) => statSync(path).mode & 0o077)).toEqual([]);
  const { stdout } = await run('/bin/sh', ['-ec', 'git init -q . && git status --porcelain -uall'], { cwd });
  expect(stdout).toContain('policy.yaml');
  expect(stdout).not.toContain('.palier');
});

test('a second dev on the folder is refused, and leaves the first alone', async () => {
  const second = await palier(['dev'], { cwd });
  expect(second).toMatchObject({ code: 1, stderr: expect.stringContaining('another "palier dev" is running') });
  expect((await devIn(cwd)).file).toEqual(dev.file);
});

test('keys and tasks survive a restart and a crash, and env is enough for a further worker', async () => {
  await dev.admin.tasks.start({ id: 'second', agent: 'support', objective: 'Refund', input: { orderId: '1002' } });
  expect((await dev.admin.tasks.wait('second')).status).toBe('awaiting_approval');
  await dev.child.stop();

  const crashing = await startDev(cwd, ['--workers', '0']);
  expect(crashing.file).toEqual({ ...dev.file, url: crashing.file.url });
  const revoked = (await crashing.admin.keys.list()).items.find((key) => key.subject === 'approver');
  await crashing.admin.keys.revoke(revoked.id);
  const orphans = childrenOf(crashing.child.pid);
  crashing.child.kill('SIGKILL');
  await crashing.child.exited;

  writeFileSync(join(cwd, 'policy.yaml'), '# Edited.\n', { flag: 'a' });
  const { file, admin, approver } = await startDev(cwd, ['--workers', '0']);
  await until(() => !orphans.some(isAlive));
  expect(file).toMatchObject({ apiKey: dev.file.apiKey, env: dev.file.env });
  expect(file.approverKey).not.toBe(dev.file.approverKey);
  expect((await admin.policy.show()).source).toContain('# Edited.');

  const [{ id, digest }] = (await approver.approvals.list({ status: 'pending' })).items;
  await approver.approvals.approve(id, { digest });
  const worker = await background(process.execPath, [BIN, 'worker'], /The worker is ready/, { cwd, env: file.env });
  expect((await admin.tasks.wait('second', { until: 'ended' })).output).toEqual({ refund: 'verified' });
  expect((await worker.stop()).code).toBe(0);
});
