import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { parse } from 'yaml';
import { createClient } from '../../client/client.ts';
import { freePort } from '../../devtools/stack/processes.ts';
import { BIN, background, CONFIG, ROOT, run } from '../cli/palier.ts';
import { createBrowser } from '../support/cookie-browser.ts';
import { freshDatabase, SECRET_KEY } from '../support/databases.ts';
import { until } from '../support/until.ts';

const { services } = parse(readFileSync(join(ROOT, 'docker-compose.yml'), 'utf8'), { merge: true });
const API_KEY = 'the-first-admin-key-of-this-test-0123456789';

let database;
let servers;
let workers;
let clients;

/** Runs a service's own command with its own variables. Only the addresses and the config's path are this test's. */
async function startService(name, readyText) {
  const { command, environment, healthcheck } = services[name];
  const settings = {
    PALIER_DATABASE_URL: database.url,
    PALIER_SECRET_KEY: SECRET_KEY,
    PALIER_API_KEY: API_KEY,
    TEMPORAL_ADDRESS: process.env.TEST_TEMPORAL_ADDRESS,
    TEMPORAL_NAMESPACE: 'default',
  };
  const port = await freePort();
  const here = (word) =>
    word
      .replace(/\b740[01]\b/, port)
      .replace('0.0.0.0', '127.0.0.1')
      .replace(/^\/app\/(.*)/, (_path, rest) => (rest.startsWith('project/') ? CONFIG : join(ROOT, rest)));
  const env = Object.fromEntries(Object.keys(environment).map((variable) => [variable, settings[variable] ?? '']));
  const metricsPort = await freePort();
  const flags = name === 'worker' ? ['--metrics-port', String(metricsPort)] : [];
  const child = await background(process.execPath, [BIN, ...command.map(here), ...flags], readyText, { env });
  const isHealthy = async () => (await run(process.execPath, healthcheck.test.slice(2).map(here))).code === 0;
  return { child, isHealthy, metricsPort, url: `http://127.0.0.1:${port}` };
}

const start = (id, ...plan) => clients[0].tasks.start({ id, agent: 'clerk', objective: 'Work', input: { plan } });

beforeAll(async () => {
  database = await freshDatabase('postgres');
  const pair = (...service) => Promise.all([startService(...service), startService(...service)]);
  [servers, workers] = await Promise.all([
    pair('server', /Palier is listening/),
    pair('worker', /The worker is ready/),
  ]);
  clients = await Promise.all(servers.map(({ url }) => createClient({ url, apiKey: API_KEY })));
  for (const category of ['pay', 'call'])
    await clients[0].grants.add({ agent: 'clerk', category, tier: 'auto', override: 'For a test' });
});

afterAll(() => database.remove());

test('every process passes its health check', async () => {
  expect(await Promise.all([...servers, ...workers].map(({ isHealthy }) => isHealthy()))).toEqual(Array(4).fill(true));
});

test('a task started on one server is approved on the other', async () => {
  await start('shared', { call: 'pay', input: { cents: 5 } });
  const { approvalId } = (await clients[1].tasks.wait('shared')).steps[0];
  const { key } = await clients[0].keys.create({ subject: 'support-lead', roles: ['approver'] });
  const { approvals } = await createClient({ url: servers[1].url, apiKey: key });
  await approvals.approve(approvalId, { digest: (await approvals.show(approvalId)).digest });
  const task = await clients[0].tasks.wait('shared', { until: 'ended' });
  expect(task).toMatchObject({ status: 'completed', steps: [{ status: 'executed' }] });
});

test('a link from one server signs a browser in at the other, for both', async () => {
  const { url } = await clients[0].sessions.link();
  const browser = createBrowser(servers[1].url);
  expect((await browser.post('/auth/link', { code: url.split('#code=')[1] })).body.person.subject).toBe('admin');
  expect((await browser.fetch(`${servers[0].url}/v1/tasks/shared`)).status).toBe(200);
});

test("each server counts what every worker did, and a worker gives Temporal's own metrics", async () => {
  for (const { url } of servers) {
    const response = await fetch(`${url}/metrics`, { headers: { authorization: `Bearer ${API_KEY}` } });
    expect(await response.text()).toContain(
      'palier_operations_total{agent="clerk",version="1",tool="pay",status="executed"} 1\n',
    );
  }
  expect(await (await fetch(`http://127.0.0.1:${workers[0].metricsPort}/metrics`)).text()).toContain('temporal_');
});

test("a tool's unhandled rejection is logged masked, and its worker goes on", async () => {
  await start('stray', { call: 'stray', input: { how: 'rejection', pin: 'open-sesame' } });
  const worker = await until(() => workers.find(({ child }) => child.output().includes('never handled')));
  expect(worker.child.output()).toContain('refused for Bearer [masked] with [masked] at [masked]');
  expect(worker.child.output()).not.toMatch(/abcDEF|open-|XX00/);
  const lines = worker.child.output().split('\n');
  expect(JSON.parse(lines.find((line) => line.includes('never handled')))).toMatchObject({ taskId: 'stray', step: 0 });
  expect((await clients[0].tasks.wait('stray')).status).toBe('completed');
  expect(await worker.isHealthy()).toBe(true);
});

test('SIGTERM during a call drains it, and the other worker finishes the task', async () => {
  const target = createServer().unref();
  await once(target.listen(0, '127.0.0.1'), 'listening');
  const arrival = once(target, 'request');
  const call = { call: 'call', input: { url: `http://127.0.0.1:${target.address().port}` } };
  await start('drained', call, { call: 'look', input: {} });
  const [request, response] = await arrival;
  const busy = workers.find(({ child }) => String(child.pid) === request.headers['x-worker']);

  busy.child.kill('SIGTERM');
  await busy.child.ready(/The worker is draining/);
  expect(await busy.isHealthy()).toBe(false);
  const statusOf = async (path) => (await fetch(busy.url + path)).status;
  expect([await statusOf('/livez'), await statusOf('/healthz')]).toEqual([200, 503]);
  response.end('the answer');

  expect(await busy.child.exited).toEqual({ code: 0, signal: null });
  const task = await clients[1].tasks.wait('drained');
  expect(task).toMatchObject({ status: 'completed', steps: [{ status: 'executed', output: 'the answer' }, {}] });
  expect((await clients[1].operations.show(task.steps[0].operationId)).attempts).toBe(1);
  target.close();
});

test('an uncaught exception is logged masked, and ends its worker with a failure', async () => {
  const { child } = workers.find((worker) => worker.child.running);
  await start('crash', { call: 'stray', input: { how: 'exception', pin: 'open-barley' } });
  expect((await child.exited).code).toBe(1);
  expect(child.output()).toContain('uncaught exception: refused for Bearer [masked] with [masked] at [masked]');
  expect(child.output()).not.toMatch(/abcDEF|open-|XX00/);
});

test('the journal verifies, and the servers stop cleanly', async () => {
  expect((await clients[1].journal.verify()).ok).toBe(true);
  for (const { child } of servers) expect(await child.stop()).toEqual({ code: 0, signal: null });
});
