import { randomUUID } from 'node:crypto';
import { defineConfig, defineWorkflowAgent, NothingHappened, teamTools } from '../../index.ts';
import { PALIER } from '../../ledger/ledger.ts';
import { markRestored } from '../../ledger/restore.ts';
import { useLedger } from '../support/ledger-rig.ts';
import { ALLOW_ALL, refused, statuses, taskHandle } from '../support/rig.ts';
import { delegate } from '../support/teams.ts';
import { gate, until } from '../support/until.ts';
import { createWorld, TIERS } from '../support/world.ts';

const world = createWorld();
const orders = (fields) =>
  defineWorkflowAgent({
    identity: 'orders',
    version: '1',
    owner: 'lead',
    useCases: TIERS,
    tools: world.usualTools(),
    ...fields,
  });
const rig = useLedger(world, {
  agents: () => [
    orders({ limits: { suspendedMs: 3_600_000 } }),
    orders({ version: '2' }),
    orders({ identity: 'stock', tools: [world.tool('note', 'draft')] }),
    world.agent({ tools: [...world.usualTools(), teamTools.delegate({ agents: ['orders'] })] }),
  ],
});

async function start(tool, { hooks = {}, ...fields } = {}) {
  const id = `c-${randomUUID()}`;
  const task = taskHandle(rig, id, world.enter(id, [], hooks));
  const request = { id, tool, useCase: 'auto', ...fields };
  await rig.starter.calls.start(request);
  const settled = (ask) => until(async () => ask().then((call) => call.status !== 'pending' && call));
  return {
    ...task,
    request,
    outcome: () => settled(() => rig.starter.calls.show(id)),
    undo: (by = id) => settled(() => rig.starter.calls.undo(by)),
  };
}

test('a write runs once and is verified, however often it is asked for, and no agent decides', async () => {
  const call = await start('move', { input: { amount: 5, pin: '471100' }, hooks: { 'move.run': (input) => input } });
  const outcome = await call.outcome();
  expect(outcome).toMatchObject({
    agent: 'orders@1',
    status: 'completed',
    verified: true,
    output: { amount: 5, pin: '[masked]' },
  });
  expect(await rig.starter.calls.start(call.request)).toEqual(outcome);
  await refused(rig.starter.calls.start({ ...call.request, input: { amount: 6 } }), 'task_conflict');
  expect([call.called('move.run').length, call.seen.length]).toEqual([1, 0]);
  expect(JSON.stringify(await call.show())).not.toContain('471100');
});

test('what keeps a call from running is its status', async () => {
  const ends = async (call) => call.outcome().then(({ status, error }) => [status, error?.code]);
  expect(await ends(await start('look'))).toEqual(['completed', undefined]);
  expect(await ends(await start('move', { useCase: 'shadow' }))).toEqual(['shadowed', 'not_run']);
  expect(await ends(await start('move', { input: { amount: 'all' } }))).toEqual(['denied', 'invalid_input']);
  // The code is one with which Palier drops a step, to propose it again.
  const refuse = () => Promise.reject(new NothingHappened('reassigned', 'The order has another owner.'));
  expect(await ends(await start('move', { hooks: { 'move.run': refuse } }))).toEqual(['failed', 'reassigned']);

  const rejected = await start('pay');
  await rig.approver.approvals.reject((await rejected.approval()).id);
  expect(await ends(rejected)).toEqual(['rejected', 'rejected']);
  const mismatched = await start('move', { hooks: { 'move.verify': () => false } });
  await mismatched.is('suspended');
  await rig.admin.tasks.resume(mismatched.id);
  expect(await ends(mismatched)).toEqual(['failed', 'verification_failed']);

  await rig.usePolicy(
    `${ALLOW_ALL}  - { id: no, decision: deny, tools: [move] }\ncategories:\n  pay: { approval: { expiresIn: 1s } }`,
  );
  expect(await ends(await start('pay'))).toEqual(['expired', 'approval_expired']);
  expect(await (await start('move')).outcome()).toMatchObject({ status: 'denied', error: { rule: 'no' } });
});

test('its starter cannot approve it, and is told of an edit', async () => {
  const call = await start('pay', { input: { amount: 120 } });
  await refused(rig.approve(await call.approval(), {}, await rig.person('requester', ['approver'])), 'self_approval');
  await rig.approve(await call.approval(), { input: { amount: 50 } });
  expect(await call.outcome()).toMatchObject({ status: 'completed', editedInput: { amount: 50 } });
  expect(call.called('pay.run').map(({ input }) => input.amount)).toEqual([50]);
});

test('only a workflow agent takes calls, and it takes nothing else', async () => {
  const message = (promise) => promise.then(JSON.stringify, (error) => error.message);
  const { calls, tasks } = rig.starter;
  expect(await message(calls.start({ agent: 'clerk', tool: 'move', useCase: 'auto' }))).toContain(
    'chooses its own calls',
  );
  expect(await message(calls.start({ tool: 'wipe' }))).toContain('No workflow agent');
  expect(await message(calls.start({ tool: 'note' }))).toContain('each of orders, stock has');
  expect(await message(calls.start({ agent: 'stock', tool: 'pay', useCase: 'auto' }))).toContain('has no tool pay');
  expect(await message(tasks.start({ agent: 'orders', objective: 'Work', useCase: 'auto' }))).toContain(
    'takes single calls',
  );
  const limited = await rig.person('limited', ['starter'], { agents: ['clerk'] });
  await refused(limited.calls.start({ agent: 'orders', tool: 'move', useCase: 'auto' }), 'forbidden');

  const lead = await rig.start([delegate('a', { agent: 'orders' }), { ask: 'Well?' }]);
  expect((await lead.is('awaiting_reply')).steps[0].error.message).toContain('takes single calls');
  await refused(rig.admin.tasks.relaunch(lead.id, { agent: 'orders' }), 'invalid_request');
  await refused(rig.admin.calls.show(lead.id), 'not_found');
  const call = await start('pay');
  await refused(rig.admin.tasks.relaunch(call.id, { agent: 'clerk' }), 'invalid_request');
  await refused(limited.calls.show(call.id), 'not_found');
  expect(() => defineConfig({ environment: 'test', agents: [orders(), world.agent({ fallback: 'orders' })] })).toThrow(
    'takes tasks',
  );
});

test('a call that a handover or a relaunch dropped is proposed again', async () => {
  const held = await start('pay');
  const first = await held.approval();
  await rig.admin.tasks.suspend(held.id);
  rig.setClock(rig.now() + 3_600_000);
  await held.is('handed_over');
  await rig.admin.tasks.resume(held.id);
  const second = await held.approval(first);
  await rig.admin.tasks.relaunch(held.id, { agent: 'orders@2' });
  await rig.approve(await held.approval(second));
  expect(await held.outcome()).toMatchObject({ status: 'completed', agent: 'orders@2' });
  expect([statuses(await held.show()), held.called('pay.run').length]).toEqual([['failed', 'failed', 'verified'], 1]);
});

test('an edit that was dropped comes back as one, so no grant stands in for the second look that it needs', async () => {
  await rig.usePolicy(`${ALLOW_ALL}  - { id: large, decision: require_approval, tools: [move], when: amount > 100 }`);
  const call = await start('move', {
    input: { amount: 120 },
    hooks: { 'move.facts': ({ amount }) => ({ fee: amount / 10 }) },
  });
  const first = await call.approval();
  await rig.approve(first, { input: { amount: 50 } });
  const second = await call.approval(first);
  await rig.admin.tasks.relaunch(call.id, { agent: 'orders@2' });
  const third = await call.approval(second);
  expect([third.input.amount, call.called('move.run')]).toEqual([50, []]);
  await rig.approve(third);
  expect(await call.outcome()).toMatchObject({ status: 'completed', editedInput: { amount: 50 } });
});

describe('an undo', () => {
  test('is for its starter and its owner, by either ID, and runs once', async () => {
    const call = await start('move');
    const { operationId } = await call.outcome();
    await refused((await rig.person('stranger', ['starter'])).calls.undo(call.id), 'forbidden');
    expect(await call.undo(operationId)).toMatchObject({ status: 'undone', verified: false });
    expect(await call.undo()).toEqual(await rig.starter.calls.start(call.request));
    expect(call.called('move.undo')).toHaveLength(1);
  });

  test('of an open call cancels it, and says so if the write was under way and stands', async () => {
    const waiting = await start('pay');
    await waiting.approval();
    expect(await waiting.undo()).toMatchObject({ status: 'cancelled', error: { code: 'cancelled' } });

    const paying = gate();
    const sent = await start('pay', { hooks: { 'pay.run': paying.pass } });
    await rig.approve(await sent.approval());
    await paying.reached;
    await rig.starter.calls.undo(sent.id);
    paying.open('paid');
    expect(await sent.outcome()).toMatchObject({ status: 'completed', taskStatus: 'cancelled', output: 'paid' });
    await refused(sent.undo(), 'not_reversible');
  });

  test('of a draft keeps a reviewer from applying it, and undoes it if one has', async () => {
    const apply = async (call, input) =>
      rig.approver.reviews.submit((await call.outcome()).operationId, {
        verdict: input ? 'corrected' : 'correct',
        input,
        apply: true,
      });
    const withdrawn = await start('move', { useCase: 'draft' });
    await withdrawn.outcome();
    expect((await withdrawn.undo()).status).toBe('shadowed');
    await expect(apply(withdrawn)).rejects.toThrow('has undone it');

    const applied = await start('move', { useCase: 'draft' });
    const { calls } = world.enter(`apply:${(await applied.outcome()).operationId}`, [], {});
    await apply(applied, { amount: 3 });
    const { operationId, ...outcome } = await applied.outcome();
    expect(outcome).toMatchObject({ id: applied.id, status: 'completed', editedInput: { amount: 3 } });
    expect((await applied.undo(operationId)).status).toBe('undone');
    expect(calls.filter(({ name }) => name === 'move.undo')).toHaveLength(1);
  });

  test('that fails gives its own error, and one of a call that never ran changes nothing', async () => {
    const call = await start('move', {
      hooks: { 'move.undo': () => Promise.reject(new NothingHappened('shipped', 'Too late.')) },
    });
    await call.outcome();
    expect(await call.undo()).toMatchObject({ status: 'undo_failed', error: { code: 'shipped' } });
    const shadowed = await start('move', { useCase: 'shadow' });
    expect(await shadowed.outcome()).toEqual(await shadowed.undo());
  });
});

test('a call that was open in a backup is not said never to have run', async () => {
  const call = await start('pay');
  await call.approval();
  await markRestored(rig.service.ledger, PALIER);
  const outcome = await call.undo();
  await rig.db.deleteFrom('meta').where('name', '=', 'restore').execute();
  expect(outcome).toMatchObject({ status: 'failed', error: { code: 'store_restored' } });
});
