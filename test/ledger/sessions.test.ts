import { defineOutsideAgent, TryLater } from '../../index.ts';
import { PALIER } from '../../ledger/ledger.ts';
import { deliverOutbox } from '../../ledger/outbox/outbox.ts';
import { markRestored } from '../../ledger/restore.ts';
import { pruneValues } from '../../ledger/retention.ts';
import { useLedger } from '../support/ledger-rig.ts';
import { observedTools } from '../support/observed-tools.ts';
import { ALLOW_ALL, refused, statuses, taskHandle } from '../support/rig.ts';
import { gate } from '../support/until.ts';
import { createWorld, TIERS } from '../support/world.ts';

const MINUTE = 60_000;
const { runs, behaviours, observed, tool } = observedTools();
const tools = [
  tool('look', 'read'),
  tool('peek', 'read'),
  tool('move', 'reversible', { compensate: { run: observed('undo') } }),
  tool('pay', 'irreversible'),
];
const outside = (identity, limits) =>
  defineOutsideAgent({ identity, version: '1', owner: 'lead', useCases: TIERS, tools, limits });
const rig = useLedger(createWorld(), {
  agents: () => [
    outside('visitor', { maxRepeats: 3 }),
    outside('capped'),
    outside('small', { maxSteps: 2, maxOpenTasks: 2 }),
  ],
});

async function enter(agent = 'visitor') {
  const { key } = await rig.admin.outside.key({ agent, subject: 'runner', useCase: 'auto' });
  const { outside: api } = rig.clientFor(key);
  const session =
    (name) =>
    (tool, input = {}, more = {}) =>
      api.call({ tool, input, session: name, waitMs: 0, ...more });
  return { api, session, call: session('a'), result: ({ operationId }) => api.status(operationId, { waitMs: 30_000 }) };
}
const taskOf = ({ taskId }) => taskHandle(rig, taskId, {});
const ran = ({ taskId }, name) => runs.filter((run) => run.taskId === taskId && run.name === name);
const approve = async (call, fields) => rig.approve(await taskOf(call).approval(), fields);

test('each session is a task of its own, and one that waits for approval holds up no other', async () => {
  const { api, session } = await enter();
  const calls = Array.from({ length: 10 }, (_, at) =>
    session(`chat ${at}`)(at % 2 ? 'pay' : 'move', { amount: at }, { objective: `Request ${at}` }),
  );
  const answers = await Promise.all(calls);
  expect(answers.map(({ status }) => status)).toEqual(Array(5).fill(['executed', 'awaiting_approval']).flat());
  expect(new Set(answers.map(({ taskId }) => taskId)).size).toBe(10);
  expect(await taskOf(answers[1]).show()).toMatchObject({ session: 'chat 1', objective: 'Request 1' });
  expect((await api.call({ tool: 'move' })).status).toBe('executed');
  const raced = await Promise.all([1, 2, 3].map((amount) => session('new')('look', { amount })));
  expect(new Set(raced.map(({ taskId }) => taskId)).size).toBe(1);
  expect((await (await enter()).session('new')('look')).taskId).not.toBe(raced[0].taskId);
  await refused(session('two\nlines')('look'), 'invalid_request');
});

test('calls behind an approval queue, and each is judged knowing what came of an edit before it', async () => {
  const once =
    "{ id: once, decision: deny, tools: [pay], when: \"task.steps.exists(s, s.call == 'pay' && s.status == 'executed')\" }";
  await rig.usePolicy(`${ALLOW_ALL}  - ${once}`);
  const { call, result } = await enter();
  const first = await call('pay', { amount: 1 });
  const [second, third] = [await call('pay', { amount: 2, pin: 'pin-5512' }), await call('move')];
  expect(second).toMatchObject({ status: 'proposed', pending: true, waitsFor: 'person' });
  expect(await call('move')).toMatchObject({ operationId: third.operationId, resent: true });
  await refused((await enter()).api.status(third.operationId), 'not_found');
  // The queued payment's rule would see this read, which was sent after it.
  const look = await call('look');
  expect(look.pending).toBe(true);

  await approve(first, { input: { amount: 9 } });
  expect(await result(first)).toMatchObject({ status: 'executed', editedInput: { amount: 9 } });
  expect([(await result(second)).error.rule, (await result(third)).status]).toEqual(['once', 'executed']);
  await result(look);
  expect(statuses(await taskOf(first).show())).toEqual(['edited', 'executed', 'denied', 'executed', 'read']);
  expect(JSON.stringify(await taskOf(first).journal())).not.toContain('pin-5512');
  expect(await rig.admin.journal.verify()).toMatchObject({ ok: true });
});

describe('a read', () => {
  test('that was sent beside a write passes it as soon as that waits for approval', async () => {
    const { call } = await enter();
    const [paid, ...reads] = await Promise.all([
      call('pay'),
      call('look', {}, { waitMs: 30_000 }),
      call('peek', {}, { waitMs: 30_000 }),
    ]);
    expect([paid, ...reads].map(({ status }) => status)).toEqual(['awaiting_approval', 'read', 'read']);
    expect(await taskOf(paid).show()).toMatchObject({ status: 'awaiting_approval', state: 'confirm' });
  });

  test.each([
    ['its own rule reads the steps', 'read', 'tools: [look], when: "task.steps.exists(s, s.status == \'rejected\')"'],
    ["the write's rule would see it", 'read', 'tools: [pay], when: "task.steps.exists(s, s.call == \'look\')"'],
    [
      "the write's rule needs its result",
      'read',
      'tools: [pay], when: "task.steps.exists(s, s.call == \'look\' && s.output.amount > 99)"',
    ],
  ])('waits if %s, and another passes', async (_why, status, rule) => {
    await rig.usePolicy(`${ALLOW_ALL}  - { id: order, decision: deny, ${rule} }`);
    const { call, result } = await enter();
    const paid = await call('pay');
    const look = await call('look');
    expect([look.pending, (await call('peek')).status, ran(paid, 'look')]).toEqual([true, 'read', []]);
    await approve(paid);
    expect([(await result(paid)).status, (await result(look)).status]).toEqual(['executed', status]);
  });

  test.each([
    ['approved', (call) => approve(call), ['executed', 'read']],
    ['edited', (call) => approve(call, { input: { amount: 3 } }), ['edited', 'read', 'executed']],
    ['cancelled', ({ taskId }) => rig.admin.tasks.cancel(taskId), ['failed', 'read']],
  ])('is seen through if the write is %s while it runs', async (ref, decide, expected) => {
    const { call, result } = await enter();
    const slow = gate();
    behaviours.set(`look ${ref}`, slow.pass);
    const paid = await call('pay');
    await call('look', { ref }, { timeoutMs: 0 });
    await slow.reached;
    await decide(paid);
    slow.open();
    await result(paid);
    await taskOf(paid).reaches((task) => statuses(task).join() === expected.join());
    expect(ran(paid, 'pay')).toHaveLength(ref === 'cancelled' ? 0 : 1);
  });

  test('is held to the check for loops while the approval waits', async () => {
    const { call } = await enter();
    const paid = await call('pay');
    const warnings = [];
    for (let count = 0; count < 4; count++) warnings.push(Boolean((await call('look')).warning));
    expect(warnings).toEqual([false, false, true, false]);
    expect((await taskOf(paid).ends()).error.code).toBe('loop_detected');
  });
});

describe('an idempotency key', () => {
  test('is one operation through races, sessions, a denial, a week and pruning', async () => {
    const { api, session, call } = await enter();
    const send = (name) => session(name)('move', { amount: 4 }, { idempotencyKey: 'k' });
    const raced = await Promise.all(['a', 'a', 'b', 'c', undefined].map(send));
    expect(new Set(raced.map(({ operationId }) => operationId)).size).toBe(1);
    const [first] = raced;
    await refused(call('move', { amount: 5 }, { idempotencyKey: 'k' }), 'task_conflict');
    expect((await (await enter()).call('move', { amount: 4 }, { idempotencyKey: 'k' })).resent).toBeUndefined();

    await rig.usePolicy('rules: []\nretention: { values: 1d }');
    const denied = await call('move', {}, { idempotencyKey: 'denied' });
    await rig.usePolicy(`${ALLOW_ALL}retention: { values: 1d }`);
    expect(await call('move', {}, { idempotencyKey: 'denied' })).toMatchObject({
      operationId: denied.operationId,
      status: 'denied',
    });

    await api.end({ session: (await taskOf(first).show()).session ?? 'a' });
    rig.clock.aheadMs += 20 * MINUTE;
    await taskOf(first).ends();
    rig.clock.aheadMs += 7 * 1440 * MINUTE;
    await pruneValues(rig.service.ledger, () => {});
    const late = await send('d');
    expect(late).toMatchObject({ operationId: first.operationId, status: 'executed', resent: true });
    expect([late.output, late.message]).toEqual([undefined, expect.stringMatching(/retention/)]);
    expect([(await api.status('k')).operationId, ran(first, 'move').length]).toEqual([first.operationId, 1]);
  });
});

describe('sessions are no way round', () => {
  test('the guard against repeats, with or without a session on either side', async () => {
    const { api, session } = await enter();
    const move = (name, amount, idempotencyKey) => session(name)('move', { amount }, { idempotencyKey });
    const raced = await Promise.all([move('a', 1, 'x'), move('b', 1, 'y')]);
    expect(raced.map(({ status }) => status).sort()).toEqual(['awaiting_approval', 'executed']);

    const first = await move('c', 2);
    expect(await move('c', 2)).toMatchObject({ operationId: first.operationId, resent: true });
    expect((await move('d', 2)).status).toBe('awaiting_approval');
    await api.end({ session: 'c' });
    rig.clock.aheadMs += 6 * MINUTE;
    const repeats = [await move('c', 2), await move(undefined, 2, 'z')];
    expect(repeats.map(({ status }) => status)).toEqual(['awaiting_approval', 'awaiting_approval']);
    await rig.approver.approvals.reject((await taskOf(repeats[1]).approval()).id, {});
    expect((await move('e', 2, 'w')).error.code).toBe('already_rejected');
  });

  test('a cap, a limit on open tasks, or a limit on steps', async () => {
    await rig.usePolicy(`${ALLOW_ALL}caps: [{ id: two, agents: [capped], tools: [move], calls: 2, window: day }]`);
    const { session } = await enter('capped');
    const moves = await Promise.all([1, 2, 3, 4].map((amount) => session(`s${amount}`)('move', { amount })));
    expect(moves.map(({ status }) => status).sort()).toEqual(['denied', 'denied', 'executed', 'executed']);

    const small = await enter('small');
    const paid = await small.call('pay');
    await small.session('b')('look');
    await refused(small.session('c')('look'), 'too_many_tasks');
    const queued = [
      await small.call('move'),
      await small.call('move', { amount: 2 }),
      await small.call('move', { amount: 3 }),
    ];
    await approve(paid);
    const ends = await Promise.all(queued.map(small.result));
    expect(ends.map(({ status, error }) => error?.code ?? status)).toEqual(['executed', 'task_ended', 'task_ended']);
    await refused(small.call('look'), 'task_closed');
  });

  test('a hold, which neither ending a session nor withdrawing lifts', async () => {
    const { api, call } = await enter();
    const [paid, queued] = [await call('pay'), await call('move')];
    await rig.admin.tasks.suspend(paid.taskId);
    await api.withdraw(paid.operationId);
    expect(await api.status(queued.operationId, { waitMs: 0 })).toMatchObject({ pending: true, waitsFor: 'person' });
    expect((await api.end({ session: 'a' })).status).toBe('suspended');
    await refused(call('look'), 'wrong_status');
    expect((await rig.admin.tasks.resume(paid.taskId)).status).toBe('completed');
    expect(ran(paid, 'move')).toEqual([]);
  });
});

test('a caller withdraws what is queued or waits for approval, and not what has been sent', async () => {
  const { api, call, result } = await enter();
  const slow = gate();
  behaviours.set('move sent', slow.pass);
  const paid = await call('pay', {}, { idempotencyKey: 'pay' });
  const [dropped, sent] = [await call('move'), await call('move', { ref: 'sent' })];
  const approval = await taskOf(paid).approval();
  await refused((await enter()).api.withdraw(paid.operationId), 'not_found');
  const withdrawn = { status: 'failed', pending: false, error: { code: 'withdrawn' } };
  expect([await api.withdraw(dropped.operationId), await api.withdraw('pay'), await api.withdraw('pay')]).toMatchObject(
    Array(3).fill(withdrawn),
  );
  await refused(rig.approve(approval), 'approval_closed');

  await slow.reached;
  expect((await api.withdraw(sent.operationId)).pending).toBe(true);
  expect((await api.end({ session: 'a' })).status).toBe('running');
  slow.open();
  expect((await result(sent)).status).toBe('executed');
  expect([(await taskOf(paid).ends()).status, ran(paid, 'pay'), ran(paid, 'undo')]).toEqual(['completed', [], []]);
  expect((await call('look')).taskId).not.toBe(paid.taskId);
  await refused(api.end({ session: 'unheard of' }), 'not_found');
});

test("a person's message stops the queued writes, goes with the answers, and comes before the next write", async () => {
  const { call, result } = await enter();
  const [paid, queued] = [await call('pay'), await call('move')];
  await rig.admin.tasks.reply(paid.taskId, { message: 'Wait, do not refund' });
  const messages = [{ from: 'root', message: 'Wait, do not refund' }];
  expect(await result(queued)).toMatchObject({ error: { code: 'message_unread' }, messages });
  expect(await call('look')).toMatchObject({ status: 'read', messages });
  for (const _lostAnswer of [1, 2])
    expect((await call('move', {}, { idempotencyKey: 'k' })).error.message).toMatch(/Wait, do not refund/);
  await approve(paid);
  expect(await result(paid)).toMatchObject({ status: 'executed', messages });
  expect([(await call('move')).messages, ran(paid, 'move').length]).toEqual([undefined, 1]);
});

test.each(['withdraw', 'end'])('%s holds for a write that was in flight, once that is put off', async (ref) => {
  const { api, call, result } = await enter();
  const slow = gate();
  behaviours.set(`move ${ref}`, () => slow.pass().then(() => Promise.reject(new TryLater())));
  const sent = await call('move', { ref }, { timeoutMs: 0 });
  await slow.reached;
  await (ref === 'end' ? api.end({ session: 'a' }) : api.withdraw(sent.operationId));
  slow.open();
  expect([(await result(sent)).error.code, ran(sent, 'move').length]).toEqual(['withdrawn', 1]);
});

test.each(['a', undefined])(
  'a message that was unread when its task ended comes before the next call of the session %s',
  async (name) => {
    const call = (await enter()).session(name);
    const first = await call('look');
    await rig.admin.tasks.reply(first.taskId, { message: 'Wait' });
    rig.clock.aheadMs += 20 * MINUTE;
    await taskOf(first).ends();
    expect(await call('look').then(({ error }) => error.message, String)).toMatch(/wrote: "Wait"/);
    expect((await call('move')).status).toBe('executed');
  },
);

test('the queue is bounded, and ends with a cancellation or a restore', async () => {
  const { call, session, result } = await enter();
  const paid = await call('pay');
  const queued = [];
  for (let amount = 0; amount < 100; amount++) queued.push(await call('move', { amount }));
  await refused(call('move', { amount: 100 }), 'task_busy');
  await rig.admin.tasks.cancel(paid.taskId);
  expect((await result(queued[99])).error.code).toBe('cancelled');

  await session('b')('pay', { amount: 2 });
  const forgotten = await session('b')('move');
  await markRestored(rig.service.ledger, PALIER);
  await deliverOutbox(rig.service, { from: 0, to: rig.now() }, 1000);
  expect((await result(forgotten)).error).toMatchObject({ code: 'store_restored' });
  expect([ran(paid, 'move'), ran(forgotten, 'move')]).toEqual([[], []]);
});
