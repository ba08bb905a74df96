import { readFileSync } from 'node:fs';
import { log as temporalLog } from '@temporalio/activity';
import { sql } from 'kysely';
import { parse } from 'yaml';
import { createWorker } from '../../index.ts';
import { FAMILIES } from '../../ledger/metrics/samples.ts';
import { tallyJournal } from '../../ledger/metrics/tally.ts';
import { follow } from '../../ledger/store/follow.ts';
import { listen } from '../../server/server.ts';
import { openService } from '../../service/service.ts';
import { ALLOW_ALL, refused, useRig } from '../support/rig.ts';
import { until } from '../support/until.ts';
import { call, createWorld } from '../support/world.ts';

const world = createWorld();
const rig = useRig(world, { policy: `${ALLOW_ALL}caps:\n  - { id: moves, tools: [move], calls: 1, amount: 50 }\n` });

let servers;
let second;
let auditor;
beforeAll(async () => {
  second = await openService(rig.settings);
  servers = await Promise.all([rig.service, second].map((service) => listen(service, { host: '127.0.0.1', port: 0 })));
  auditor = await rig.person('prometheus', ['auditor']);
});
afterAll(async () => {
  await Promise.all(servers.map((server) => server.close()));
  await second.close();
});

const ask = ({ url }, key) => fetch(`${url}/metrics`, { headers: { authorization: `Bearer ${key}` } });

async function scrape(server = servers[0]) {
  const response = await ask(server, auditor.key);
  expect([response.status, response.headers.get('content-type')]).toEqual([
    200,
    'text/plain; version=0.0.4; charset=utf-8',
  ]);
  const lines = (await response.text()).split('\n').filter((line) => line.startsWith('palier_'));
  return Object.fromEntries(
    lines.map((line) => [line.split(' ')[0].slice(7).replaceAll('"', ''), Number(line.split(' ')[1])]),
  );
}

test('only an auditor of every agent reads the metrics', async () => {
  const narrow = await rig.person('narrow', ['auditor'], { agents: ['clerk'] });
  const keys = ['plr_unknown', rig.approver.key, narrow.key];
  expect(await Promise.all(keys.map(async (key) => (await ask(servers[0], key)).status))).toEqual([401, 403, 403]);
});

test('they count what happened once, whichever servers are asked and whenever', async () => {
  expect(await scrape()).toMatchObject({
    'unknown_outcomes_total{agent=clerk,version=1}': 0,
    'operations_open{status=unknown}': 0,
  });
  const lose = () => Promise.reject(new Error('The line went dead'));
  const [paying, waiting, unknown] = await Promise.all([
    rig.start([call('look'), call('invented-tool'), call('move'), call('move', { amount: 5 }), call('pay')]),
    rig.start([call('pay')]),
    rig.start([call('note')], { hooks: { 'note.run': lose } }),
  ]);
  const following = await rig.start([], { after: [paying.id] });
  await Promise.all([waiting.approval(), unknown.is('suspended'), ...servers.map(scrape)]);
  const approval = await paying.approval();
  rig.clock.aheadMs = 1_000_000;
  await rig.approve(approval);
  await following.ends();

  const [first, ...others] = await Promise.all([...servers, ...servers].map(scrape));
  expect(first).toMatchObject({
    'decisions_total{agent=clerk,version=1,tool=look,decision=allowed}': 1,
    'decisions_total{agent=clerk,version=1,tool=move,decision=allowed}': 1,
    'decisions_total{agent=clerk,version=1,tool=move,decision=denied}': 1,
    'decisions_total{agent=clerk,version=1,tool=pay,decision=approval}': 2,
    'approvals_total{agent=clerk,version=1,category=pay,status=requested}': 2,
    'approvals_total{agent=clerk,version=1,category=pay,status=approved}': 1,
    'approvals_total{agent=clerk,version=1,category=pay,status=rejected}': 0,
    'approval_wait_seconds_bucket{le=900,status=approved}': 0,
    'approval_wait_seconds_bucket{le=3600,status=approved}': 1,
    'waits_open{agent=clerk,version=1,kind=approval}': 1,
    'waits_open{agent=clerk,version=1,kind=unknown_outcome}': 1,
    'operations_total{agent=clerk,version=1,tool=pay,status=verified}': 1,
    'operations_total{agent=clerk,version=1,tool=move,status=denied}': 1,
    'operations_open{status=unknown}': 1,
    'unknown_outcomes_total{agent=clerk,version=1}': 1,
    'wake_delay_seconds_count{cause=approval}': 1,
    'wake_delay_seconds_count{cause=prerequisite}': 1,
    'cap_denials_total{agent=clerk,version=1,cap=moves}': 1,
    'cap_limit{agent=clerk,cap=moves,tool=move,unit=amount}': 50,
    'tasks_total{agent=clerk,version=1,status=started}': 4,
    'tasks_total{agent=clerk,version=1,status=completed}': 2,
    'tasks_open{status=awaiting_approval}': 1,
    'alerts_total{kind=unknown_outcome}': 1,
    'alerts_open{kind=unknown_outcome}': 1,
    metrics_backlog_entries: 0,
  });
  expect(first['wait_oldest_seconds{agent=clerk,version=1,kind=approval}']).toBeGreaterThanOrEqual(1000);
  expect(first['wake_delay_seconds_sum{cause=approval}']).toBeLessThan(1000);
  expect(Object.keys(first).join()).not.toContain('invented');
  const counters = (scraped) => Object.entries(scraped).filter(([name]) => /_(total|bucket|sum|count)\{/.test(name));
  for (const other of others) expect(counters(other).sort()).toEqual(counters(first).sort());

  rig.clock.aheadMs = 0;
  const { items } = await rig.admin.caps.list();
  expect((await scrape())['cap_used{agent=clerk,cap=moves,tool=move,unit=amount}']).toBe(items[0].usedAmount);
});

test('a scrape that runs out of time says how much is left, and the next goes on from there', async () => {
  const data = JSON.stringify({ kind: 'drift' });
  const entry = {
    chain: 'filler',
    at: 0,
    type: 'alert.raised',
    actor: 'x',
    data,
    digests: '{}',
    previous: '',
    hash: '',
  };
  await rig.db
    .insertInto('journal')
    .values(Array.from({ length: 1500 }, (_, seq) => ({ ...entry, seq })))
    .execute();
  expect((await tallyJournal(rig.service.ledger, 0)).backlog).toBe(500);
  expect(await scrape(servers[1])).toMatchObject({ 'alerts_total{kind=drift}': 1500, metrics_backlog_entries: 0 });
});

test('a row that commits after a later one is still read, once', async () => {
  await sql`create table followed (position integer primary key)`.execute(rig.db);
  let cursor = { position: 0, gaps: [] };
  const readAfter = async (positions, now = 0) => {
    for (const position of positions) await rig.db.insertInto('followed').values({ position }).execute();
    const read = await follow(rig.db.selectFrom('followed').selectAll(), 'followed', cursor, { limit: 3, now });
    cursor = read.cursor;
    return read.rows.map(({ position }) => position);
  };
  expect(await readAfter([2, 6, 7, 9])).toEqual([2, 6, 7]);
  expect(await readAfter([4, 1])).toEqual([1, 4, 9]);
  expect(await readAfter([])).toEqual([]);
  expect(await readAfter([8, 3], 3_600_000)).toEqual([3, 8]);
  expect(cursor).toEqual({ position: 9, gaps: [] });
});

test("a tool's line through Temporal, and a failed request's, name the task and the operation", async () => {
  const hooks = { 'pay.preview': () => temporalLog.warn('From a tool') ?? {} };
  const task = await rig.start([call('pay')], { hooks });
  const approval = await task.approval();
  const ids = { taskId: task.id, operationId: approval.operationId };
  const lineOf = async (text) => JSON.parse(await until(() => rig.logs.find((line) => line.includes(text))));
  expect(await lineOf('From a tool')).toMatchObject(ids);

  await rig.db.updateTable('waits').set({ terms: '{' }).where('id', '=', approval.id).execute();
  await refused(rig.admin.approvals.show(approval.id), 'internal');
  expect(await lineOf('A request failed')).toMatchObject({ ...ids, route: 'approvals.show' });
});

test('a worker says which of the store and Temporal it has lost', async () => {
  const worker = await createWorker({ ...rig.settings, config: rig.config, sweepMs: false, drainMs: 0 });
  expect(await worker.unreachable()).toEqual([]);
  await worker.stop();
  expect(await worker.unreachable()).toEqual(['store', 'temporal']);
});

test('the guide has every metric, and the example rules use no other', () => {
  const read = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');
  const namesIn = (text) =>
    new Set([...text.matchAll(/\bpalier_([a-z_]+?)(?:_bucket|_sum|_count)?\b/g)].map(([, name]) => name));
  expect(namesIn(read('docs/monitoring.md'))).toEqual(new Set(Object.keys(FAMILIES)));
  const { rules } = parse(read('examples/prometheus/rules.yaml')).groups[0];
  const used = [...namesIn(rules.map(({ expr }) => expr).join(' '))];
  expect(used.length).toBeGreaterThan(5);
  expect(used.filter((name) => !(name in FAMILIES))).toEqual([]);
});
