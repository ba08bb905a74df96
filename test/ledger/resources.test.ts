import { randomUUID } from 'node:crypto';
import { markPresent } from '../../ledger/agents/agents.ts';
import { sweep } from '../../worker/sweep.ts';
import { useLedger } from '../support/ledger-rig.ts';
import { ALLOW_ALL, statuses } from '../support/rig.ts';
import { alertsOf, allTeamTools, send, startPlan } from '../support/teams.ts';
import { gate, until } from '../support/until.ts';
import { call, createWorld } from '../support/world.ts';

const world = createWorld();
const inTurn = (name, effect, more) => world.tool(name, effect, { concurrent: undefined, ...more });
const tools = [
  inTurn('refund', 'irreversible'),
  inTurn('move', 'reversible', { verify: true }),
  inTurn('note', 'draft'),
  world.tool('tally', 'reversible', { concurrent: true }),
  world.tool('look', 'read'),
  ...allTeamTools(['clerk']),
];
const rig = useLedger(world, {
  policy: `${ALLOW_ALL}  - { id: once, decision: deny, tools: [refund], when: facts.refunded }`,
  agents: () => ['clerk', 'other'].map((identity) => world.agent({ identity, tools, useCases: ['auto'] })),
});

let ref;
beforeEach(() => {
  ref = `orders/${randomUUID()}`;
});
const lose = () => Promise.reject(new Error('socket hang up'));

/** A task whose write on the resource is in flight until the gate opens. */
async function writing(tool = 'move', hook = `${tool}.run`) {
  const held = gate();
  const task = await rig.start([call(tool, { ref })], { hooks: { [hook]: held.pass } });
  await held.reached;
  return { task, open: (answer = true) => held.open(answer) };
}

test('of ten refunds of one order, by two agents and approved together, one is paid', async () => {
  let paid = 0;
  const bank = gate();
  const hooks = { 'refund.facts': () => ({ refunded: paid > 0 }), 'refund.run': () => bank.pass().then(() => ++paid) };
  const tasks = await Promise.all(
    Array.from({ length: 10 }, (_, at) =>
      rig.start([call('refund', { ref })], { hooks, agent: at % 2 ? 'clerk' : 'other' }),
    ),
  );
  const approvals = await Promise.all(tasks.map((task) => task.approval()));
  await Promise.all(approvals.map((approval) => rig.approve(approval)));
  await until(async () => (await rig.admin.tasks.list({ status: 'blocked' })).items.length === 9);
  const before = rig.now();
  bank.open();

  const ended = await Promise.all(tasks.map((task) => task.ends()));
  expect([paid, ended.flatMap(statuses).sort()]).toEqual([1, [...Array(9).fill('denied'), 'executed']]);
  // Each was woken by the one before it, and none by its timer.
  expect(rig.now() - before).toBeLessThan(60_000);
});

test('a task that waits says for what, and its facts are read only once the write ahead is verified', async () => {
  const first = await writing('move', 'move.verify');
  const second = await rig.start([call('move', { ref, amount: 2 })]);
  const { operationId } = (await first.task.show()).steps[0];
  expect((await second.is('blocked')).queued).toMatchObject({
    step: 0,
    resource: ref,
    behind: { taskId: first.task.id, operationId, status: 'executed' },
  });
  expect([second.called('move.facts').length, (await second.journal('step.queued')).length]).toEqual([1, 1]);

  first.open();
  expect(await second.ends()).toMatchObject({ status: 'completed', steps: [{ status: 'verified' }] });
  expect([second.called('move.facts').length, (await second.show()).queued]).toEqual([2, undefined]);
});

test('it also waits behind an unknown outcome, whose IDs only those who may see that task are given', async () => {
  const first = await rig.start([call('move', { ref })], { hooks: { 'move.run': lose } });
  const { suspension } = await first.is('suspended');
  const second = await rig.start([call('move', { ref })], { agent: 'other' });
  expect((await second.is('blocked')).queued.behind).toMatchObject({ taskId: first.id, status: 'unknown' });
  const narrow = await rig.person('narrow', ['owner'], { agents: ['other'] });
  expect((await narrow.tasks.show(second.id)).queued.behind).toEqual({ status: 'unknown', at: expect.any(String) });

  await rig.admin.operations.resolve(suspension.operationId, { outcome: 'happened' });
  expect(statuses(await second.ends())).toEqual(['verified']);
});

test('reads, other resources and a tool that opts out do not wait, and such a tool holds nobody up', async () => {
  const first = await writing();
  const passing = await rig.start([call('look', { ref }), call('move', { ref: `${ref}/2` }), call('tally', { ref })]);
  expect(statuses(await passing.ends())).toEqual(['read', 'verified', 'executed']);
  first.open();
  await first.task.ends();

  const tally = await writing('tally');
  expect(statuses(await (await rig.start([call('move', { ref })])).ends())).toEqual(['verified']);
  tally.open();
});

test('an undo waits its turn, and a write waits for an undo', async () => {
  const undoing = gate();
  const earlier = await rig.start([call('move', { ref }), { ask: 'More?' }], { hooks: { 'move.undo': undoing.pass } });
  await earlier.is('awaiting_reply');
  const first = await writing('note');
  await rig.starter.tasks.cancel(earlier.id);
  await earlier.is('blocked');
  expect(earlier.called('move.undo')).toEqual([]);

  first.open();
  await undoing.reached;
  const later = await rig.start([call('move', { ref })]);
  await later.is('blocked');
  undoing.open();
  expect([statuses(await earlier.ends()), statuses(await later.ends())]).toEqual([['compensated'], ['verified']]);
});

test.each(['cancel', 'suspend'])('the queue moves on past a task that a person has told to %s', async (verb) => {
  const first = await writing();
  const stopped = await rig.start([call('move', { ref })]);
  await stopped.is('blocked');
  const last = await rig.start([call('move', { ref })]);
  await last.is('blocked');
  await rig.starter.tasks[verb](stopped.id);
  const before = rig.now();
  first.open();
  expect([statuses(await last.ends()), stopped.called('move.run')]).toEqual([['verified'], []]);
  expect(rig.now() - before).toBeLessThan(60_000);
});

test('many writes to one balance all go through, each on the balance that the last one left', async () => {
  const seen = [];
  const hooks = {
    'move.facts': () => ({ balance: seen.length }),
    'move.run': (_input, { facts }) => seen.push(facts.balance),
  };
  const tasks = await Promise.all(Array.from({ length: 12 }, () => rig.start([call('move', { ref })], { hooks })));
  for (const task of tasks) expect((await task.ends()).status).toBe('completed');
  expect(seen).toEqual(tasks.map((_, at) => at));
});

test('a teammate that waits for a resource can still send the mail that ends a circle of waits', async () => {
  const first = await writing();
  const isQueued = gate();
  const listen = (from) => call('wait_for_message', { from });
  const { a, b, c } = await startPlan(world, rig, {
    a: [() => isQueued.pass().then(() => listen('b')), send('b', 'Heard')],
    b: [listen('a')],
    c: [call('move', { ref }), send('a', 'Moved')],
  });
  await Promise.all([b.is('blocked'), c.is('blocked')]);
  isQueued.open();
  await a.reaches(({ stepCount }) => stepCount > 0);
  first.open();
  expect([statuses(await a.ends()), statuses(await b.ends())]).toEqual([['read', 'read'], ['read']]);
});

test('a write that could not be verified in time keeps its turn, through a handover, until a person has looked', async () => {
  const first = await rig.start([call('move', { ref })], { hooks: { 'move.verify': () => 'pending' } });
  expect((await first.is('suspended')).suspension.reason).toBe('verification_timeout');
  const second = await rig.start([call('move', { ref })]);
  await second.is('blocked');
  rig.clock.aheadMs += 86_400_000;
  await first.is('handed_over');
  expect([(await second.show()).queued.behind.taskId, second.called('move.run')]).toEqual([first.id, []]);
  await rig.admin.tasks.resume(first.id);
  expect(statuses(await second.ends())).toEqual(['verified']);
});

test('a version with no worker left does not keep a resource once its task is cancelled', async () => {
  const first = await rig.start([call('move', { ref })], { agent: 'other', hooks: { 'move.verify': () => 'pending' } });
  await until(() => first.called('move.verify').length > 0);
  await rig.stopWorker();
  await rig.startWorker({ ...rig.config, agents: rig.config.agents.slice(0, 1) });
  const second = await rig.start([call('move', { ref })]);
  const { fingerprint } = await second.is('blocked');
  await rig.admin.tasks.cancel(first.id, { keep: true });
  await until(async () => {
    rig.clock.aheadMs += 600_000;
    await markPresent(rig.service.ledger, [fingerprint]);
    await sweep(rig.service, 30_000);
    return (await first.show()).status === 'cancelled';
  });
  expect([await alertsOf(rig, first), statuses(await second.ends())]).toEqual([
    expect.arrayContaining(['unverified']),
    ['verified'],
  ]);
  await rig.stopWorker();
});

test('a write whose version had no worker for a while is still checked before the next one runs', async () => {
  let answer = 'pending';
  const first = await rig.start([call('move', { ref })], { agent: 'other', hooks: { 'move.verify': () => answer } });
  await until(() => first.called('move.verify').length > 0);
  await rig.stopWorker();
  await rig.startWorker({ ...rig.config, agents: rig.config.agents.slice(0, 1) });
  const second = await rig.start([call('move', { ref })]);
  const { fingerprint } = await second.is('blocked');
  await until(async () => {
    rig.clock.aheadMs += 600_000;
    await markPresent(rig.service.ledger, [fingerprint]);
    await sweep(rig.service, 30_000);
    return (await alertsOf(rig, first)).includes('stalled');
  });
  expect(second.called('move.run')).toEqual([]);
  answer = true;
  await rig.stopWorker();
  await rig.startWorker();
  await sweep(rig.service, 30_000);
  expect([statuses(await first.ends()), statuses(await second.ends())]).toEqual([['verified'], ['verified']]);
});

test('an approval says when the same call is pending in another task, or was made there within a day', async () => {
  const ask = async (input = { ref }) => {
    const task = await rig.start([call('refund', input)], { hooks: { 'refund.facts': () => ({ refunded: false }) } });
    return { task, approval: await task.approval() };
  };
  const first = await ask();
  expect([first.approval.sameCalls, (await ask({ ref, amount: 11 })).approval.sameCalls]).toEqual([[], []]);
  const second = await ask();
  expect(second.approval.sameCalls).toMatchObject([{ taskId: first.task.id, status: 'awaiting_approval' }]);

  await rig.approve(first.approval);
  await first.task.ends();
  const { id } = second.approval;
  expect((await rig.admin.approvals.show(id)).sameCalls).toMatchObject([{ taskId: first.task.id, status: 'executed' }]);
  await rig.approver.approvals.reject(id);
  rig.clock.aheadMs += 25 * 3_600_000;
  expect((await ask()).approval.sameCalls).toEqual([]);
});
