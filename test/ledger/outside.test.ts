import { z } from 'zod';
import { listRoutes } from '../../domain/routes.ts';
import { Abstention, defineOutsideAgent, NothingHappened, teamTools } from '../../index.ts';
import { PALIER } from '../../ledger/ledger.ts';
import { markRestored } from '../../ledger/restore.ts';
import { useLedger } from '../support/ledger-rig.ts';
import { observedTools } from '../support/observed-tools.ts';
import { refused, statuses, taskHandle } from '../support/rig.ts';
import { gate } from '../support/until.ts';
import { createWorld, TIERS } from '../support/world.ts';

const MINUTE = 60_000;
const { runs, behaviours, observed, tool } = observedTools();
const tools = [
  tool('look', 'read', { quick: true }),
  tool('move', 'reversible', { compensate: { run: observed('undo') } }),
  tool('pay', 'irreversible', { verify: async (...args) => Boolean(await observed('verify')(...args)) }),
];
const outside = (identity, fields = {}) =>
  defineOutsideAgent({ identity, version: '1', owner: 'lead', useCases: [...TIERS, 'later'], tools, ...fields });

const world = createWorld();
const rig = useLedger(world, {
  agents: () => [
    outside('visitor', { limits: { maxSteps: 8, maxRepeats: 2 } }),
    outside('brief', { idleMs: 200 }),
    world.agent(),
  ],
});

async function enter(useCase = 'auto', agent = 'visitor') {
  const { id, key } = await rig.admin.outside.key({ agent, subject: 'runner', useCase });
  const api = rig.clientFor(key);
  const call = (name, input = {}, patience = {}) => api.outside.call({ tool: name, input, waitMs: 0, ...patience });
  return { api, keyId: id, call, result: ({ operationId }) => api.outside.status(operationId, { waitMs: 30_000 }) };
}
const taskOf = ({ taskId }) => taskHandle(rig, taskId, {});
const ran = ({ taskId }, name) => runs.filter((run) => run.taskId === taskId && run.name === name);

test('a key acts as its agent, and can do nothing else', async () => {
  const { api, call } = await enter();
  for (const { noun, verb, takesId } of listRoutes().filter(({ roles }) => !roles.includes('agent')))
    await refused(api[noun][verb](...(takesId ? ['none'] : [])), 'forbidden');

  const pending = await call('pay');
  const task = taskOf(pending);
  expect(await task.show()).toMatchObject({ agent: 'visitor@1', useCase: 'auto', startedBy: 'runner' });
  await refused(rig.approve(await task.approval(), {}, await rig.person('Runner', ['approver'])), 'self_approval');
  await refused((await enter()).api.outside.status(pending.operationId), 'not_found');
  await refused(rig.admin.outside.call({ tool: 'look' }), 'forbidden');
});

test('keys are only for outside agents, and are listed within scope', async () => {
  await refused(rig.admin.outside.key({ agent: 'clerk', subject: 'x', useCase: 'auto' }), 'unknown_agent');
  await refused(rig.admin.outside.key({ agent: 'visitor', subject: 'x' }), 'unknown_use_case');
  await refused(rig.admin.keys.create({ subject: 'x', roles: ['agent', 'approver'] }), 'invalid_request');
  const { keyId } = await enter('draft', 'brief');
  await enter();
  const narrow = await rig.person('narrow', ['auditor'], { agents: ['brief'] });
  expect((await narrow.outside.keys()).items).toMatchObject([{ id: keyId, agent: 'brief@1', useCase: 'draft' }]);
});

test('concurrent calls become the steps of one task, each with its own result', async () => {
  const { call } = await enter();
  const amounts = [1, 2, 3, 4, 5, 6];
  const answers = await Promise.all(amounts.map((amount) => call(amount % 2 ? 'look' : 'move', { amount })));
  expect(answers.map(({ output }) => output.amount)).toEqual(amounts);
  expect(new Set(answers.map(({ taskId }) => taskId)).size).toBe(1);
  expect(statuses(await taskOf(answers[0]).show()).sort()).toEqual([
    ...Array(3).fill('executed'),
    ...Array(3).fill('read'),
  ]);
});

test('results reach the agent unmasked, and errors masked', async () => {
  const { call } = await enter();
  behaviours.set('look loud', ({ pin }) => Promise.reject(new NothingHappened('bad_pin', `${pin} is wrong`)));
  const read = await call('look', { pin: 'pin-7431' });
  expect(read.output.pin).toBe('pin-7431');
  const failed = await call('look', { ref: 'loud', pin: 'pin-9942' });
  expect(failed).toMatchObject({
    status: 'failed',
    error: { code: 'bad_pin', message: expect.stringMatching(/wrong/) },
  });
  expect(JSON.stringify([failed, await taskOf(read).show(), await taskOf(read).journal()])).not.toMatch(/pin-\d/);
  expect((await call('invented')).error.code).toBe('unknown_tool');
  expect((await call('pay', { amount: 'ten' })).error.code).toBe('invalid_input');
});

describe('a resend', () => {
  test('is the same operation when resends race, while it is pending, and within the window', async () => {
    const { call, result } = await enter();
    const inputs = [
      { ref: 'a', amount: 5 },
      { amount: 5, ref: 'a' },
    ];
    const raced = await Promise.all([...inputs, ...inputs, ...inputs].map((input) => call('pay', input)));
    const [first] = raced;
    expect(new Set(raced.map(({ operationId }) => operationId)).size).toBe(1);
    expect(raced.filter(({ resent }) => !resent)).toHaveLength(1);

    rig.clock.aheadMs += 20 * MINUTE;
    expect(await call('pay', inputs[0])).toMatchObject({ operationId: first.operationId, status: 'awaiting_approval' });
    await rig.approve(await taskOf(first).approval());
    await result(first);
    await call('move');
    rig.clock.aheadMs += 4 * MINUTE;
    expect(await call('pay', inputs[1])).toMatchObject({
      operationId: first.operationId,
      status: 'verified',
      resent: true,
    });
    expect(ran(first, 'pay')).toHaveLength(1);

    rig.clock.aheadMs += 2 * MINUTE;
    const repeat = await call('pay', inputs[0]);
    expect(repeat.status).toBe('awaiting_approval');
    expect(repeat.operationId).not.toBe(first.operationId);
  });

  test('is counted from the end of a slow verification, and belongs to one key', async () => {
    const { call, result } = await enter();
    const checking = gate();
    behaviours.set('verify slow', checking.pass);
    const first = await call('pay', { ref: 'slow' });
    await rig.approve(await taskOf(first).approval());
    await checking.reached;
    rig.clock.aheadMs += 6 * MINUTE;
    checking.open();
    await result(first);
    expect(await call('pay', { ref: 'slow' })).toMatchObject({ status: 'verified', resent: true });
    expect((await (await enter()).call('pay', { ref: 'slow' })).status).toBe('awaiting_approval');
  });

  test('is counted from a correction, if the write had been taken for one that did not happen', async () => {
    const { call } = await enter();
    behaviours.set('move corrected', () => Promise.reject(new Error('socket hang up')));
    const first = await call('move', { ref: 'corrected' });
    await taskOf(first).is('suspended');
    rig.clock.aheadMs += 2 * MINUTE;
    await rig.admin.operations.resolve(first.operationId, { outcome: 'did_not_happen' });
    rig.clock.aheadMs += 10 * MINUTE;
    await rig.admin.operations.resolve(first.operationId, { outcome: 'happened', reason: 'It is in the books.' });
    expect(await call('move', { ref: 'corrected' })).toMatchObject({ resent: true, operationId: first.operationId });
  });

  test('follows an edit, as the status does', async () => {
    const { call, result } = await enter();
    const first = await call('pay', { amount: 90 });
    await rig.approve(await taskOf(first).approval(), { input: { amount: 9 } });
    const edited = await result(first);
    expect(edited).toMatchObject({ status: 'verified', editedInput: { amount: 9 }, output: { amount: 9 } });
    expect(await result(edited)).toEqual(edited);
    expect(await call('pay', { amount: 90 })).toMatchObject({ operationId: edited.operationId, resent: true });
    expect(ran(first, 'pay')).toHaveLength(1);
  });

  test('of a denied write is judged anew, and of a shadowed one once the tier has changed', async () => {
    const { call } = await enter('later');
    await rig.usePolicy('rules: []');
    expect((await call('move')).status).toBe('denied');
    await rig.usePolicy('rules: [{ id: all, decision: allow }]');
    const shadowed = await call('move');
    expect(shadowed).toMatchObject({ status: 'shadowed', pending: false, error: { code: 'not_run' } });
    expect(await call('move')).toMatchObject({ operationId: shadowed.operationId, resent: true });
    expect(ran(shadowed, 'move')).toEqual([]);
    await rig.admin.grants.add({
      agent: 'visitor',
      useCase: 'later',
      category: 'move',
      tier: 'auto',
      override: 'test',
    });
    expect((await call('move')).status).toBe('executed');
  });
});

describe('an idle task', () => {
  test('completes by itself and is not undone; a resend is still known, and a new call opens another', async () => {
    const { call } = await enter('auto', 'brief');
    const moved = await call('move');
    const task = await taskOf(moved).ends();
    expect([task.status, statuses(task), ran(moved, 'undo')]).toEqual(['completed', ['executed'], []]);
    expect(await call('move')).toMatchObject({ operationId: moved.operationId, resent: true });
    const raced = await Promise.all([call('move', { amount: 2 }), call('move', { amount: 2 })]);
    expect(raced[0].operationId).toBe(raced[1].operationId);
    expect(raced[0].taskId).not.toBe(moved.taskId);
  });

  test('is not one whose call waits for approval, and that holds up reads too', async () => {
    const { call, result } = await enter('auto', 'brief');
    const pending = await call('pay');
    rig.clock.aheadMs += MINUTE;
    await expect(call('look')).rejects.toMatchObject({
      code: 'task_busy',
      message: expect.stringContaining(pending.operationId),
    });
    await rig.approver.approvals.reject((await taskOf(pending).approval()).id, { reason: 'Too much' });
    expect(await result(pending)).toMatchObject({
      status: 'rejected',
      error: { message: expect.stringMatching(/Too much/) },
    });
    expect(await call('pay')).toMatchObject({ status: 'rejected', resent: true });
    expect(statuses(await taskOf(pending).ends())).toEqual(['rejected']);
  });

  test('that no call opened goes to a person', async () => {
    const { id } = await rig.starter.tasks.start({ agent: 'brief', objective: 'Do it', useCase: 'auto' });
    expect((await taskOf({ taskId: id }).is('handed_over')).steps).toEqual([]);
  });
});

describe('a key is stopped', () => {
  test('at its limit of steps, for as long as idleness takes, with its writes kept', async () => {
    const { call } = await enter();
    const moved = await call('move');
    for (let amount = 1; amount < 8; amount++) await call('look', { amount });
    for (const _try of [1, 2])
      await expect(call('look')).rejects.toMatchObject({
        code: 'task_closed',
        message: expect.stringMatching(/max_steps/),
      });
    expect(await taskOf(moved).ends()).toMatchObject({ status: 'failed', error: { code: 'max_steps' } });
    expect(ran(moved, 'undo')).toEqual([]);
    rig.clock.aheadMs += 16 * MINUTE;
    // What people do to the ended task does not stop the key anew.
    await rig.admin.operations.undo(moved.operationId, { reason: 'Not wanted' });
    expect((await call('look')).taskId).not.toBe(moved.taskId);
  });

  test('in a loop, after a warning', async () => {
    const { call } = await enter();
    await call('look');
    expect((await call('look')).warning).toMatch(/loop/);
    await call('look');
    await expect(call('move')).rejects.toMatchObject({
      code: 'task_closed',
      message: expect.stringMatching(/loop_detected/),
    });
  });

  test('by a cancellation, which undoes', async () => {
    const { call, result } = await enter();
    const moved = await call('move');
    await rig.admin.tasks.cancel(moved.taskId);
    await refused(call('look'), 'task_closed');
    expect((await result(moved)).status).toBe('compensated');
  });

  test("while its task is suspended, and hears a person's reply before its next call runs", async () => {
    const { call } = await enter();
    behaviours.set('look unclear', () => Promise.reject(new Abstention('ambiguous_match', 'Two orders fit.')));
    const unclear = await call('look', { ref: 'unclear' });
    await expect(call('move')).rejects.toMatchObject({
      code: 'wrong_status',
      message: expect.stringMatching(/ambiguous/),
    });
    await rig.admin.tasks.reply(unclear.taskId, { message: 'Take the newer one' });
    await expect(call('move')).rejects.toThrow(/Take the newer one/);
    expect(ran(unclear, 'move')).toEqual([]);
    expect(await call('move')).toMatchObject({ status: 'executed', taskId: unclear.taskId });
  });

  test('by the kill switch, with or without a task, and by its revocation', async () => {
    const [busy, fresh] = [await enter('auto', 'brief'), await enter('auto', 'brief')];
    const pending = await busy.call('pay');
    await rig.admin.agents.suspend('brief');
    for (const { call } of [busy, fresh]) await refused(call('look'), 'agent_suspended');
    await rig.admin.agents.reinstate('brief');
    expect((await fresh.call('look')).status).toBe('read');
    await rig.admin.keys.revoke(busy.keyId);
    await refused(busy.call('look'), 'unauthenticated');
    expect((await taskOf(pending).is('suspended')).suspension.reason).toBe('key_revoked');
  });
});

test('a call that outlasts the wait is pending, and goes on', async () => {
  const { call, result } = await enter();
  const slow = gate();
  behaviours.set('move held', slow.pass);
  const pending = await call('move', { ref: 'held' }, { timeoutMs: 0 });
  expect(pending.pending).toBe(true);
  await refused(call('look', {}, { timeoutMs: 0 }), 'task_busy');
  slow.open();
  expect((await result(pending)).status).toBe('executed');
  expect(await rig.admin.journal.verify()).toMatchObject({ ok: true });
});

test.each([
  [{ decide: () => {} }, 'decide'],
  [{ idleMs: 0 }, 'idleMs'],
  [{ tools: [tool('palier_status', 'read')] }, "Palier's own tool"],
  [{ tools: [tool('bare', 'read', { input: z.string() })] }, 'must be an object'],
  [{ tools: [teamTools.waitForTasks()] }, 'team tool'],
])('a faulty definition is refused by name (%#)', (fields, cause) => {
  expect(() => outside('faulty', fields)).toThrow(cause);
});

test('after a restore, a call does not get the operation ID that a forgotten call may have had', async () => {
  const { call } = await enter();
  const before = await call('look');
  await markRestored(rig.service.ledger, PALIER);
  rig.clock.aheadMs += 10;
  const after = await call('move');
  expect(after.taskId).not.toBe(before.taskId);
  expect(ran(after, 'move')).toHaveLength(1);
});
