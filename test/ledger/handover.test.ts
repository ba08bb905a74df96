import { useLedger } from '../support/ledger-rig.ts';
import { refused, statuses } from '../support/rig.ts';
import { call, createWorld } from '../support/world.ts';

const world = createWorld();
const useCases = ['auto'];
const limits = { unreachableMs: 300, suspendedMs: 500 };
const rig = useLedger(world, {
  agents: () => [
    world.agent({ useCases, limits }),
    world.agent({ useCases, limits, identity: 'smart', fallback: 'plain' }),
    world.agent({ useCases, identity: 'plain', tools: [world.tool('move', 'reversible')] }),
    world.agent({ useCases, identity: 'hasty', limits: { deadlineMs: 3_600_000 } }),
  ],
});

const cut = () => Promise.reject(new Error('The model answered 503'));

afterEach(() => {
  rig.clock.aheadMs = 0;
});

test('a task whose model stays unreachable goes to a person, with objective, steps and drafts', async () => {
  const task = await rig.start(({ steps }) => [call('look'), call('note')][steps.length] ?? cut());
  expect(await task.is('handed_over')).toMatchObject({
    objective: 'Do the work',
    steps: [{ status: 'read' }, { status: 'executed' }],
    handover: { reason: 'agent_unreachable', summary: expect.stringContaining('503'), drafts: [1] },
  });
  expect((await rig.admin.alerts.list()).items[0]).toMatchObject({ kind: 'handed_over', taskId: task.id });

  const completed = await rig.starter.tasks.complete(task.id, { output: { sent: true }, reason: 'Sent it myself' });
  expect(completed).toMatchObject({ status: 'completed', output: { sent: true } });
  expect(await task.workflow.result()).toBe('completed');
  expect(task.called('note.undo')).toEqual([]);
});

test('a model that comes back in time is not given up', async () => {
  let tries = 0;
  const task = await rig.start(() => (++tries < 3 ? cut() : { done: tries }), { agent: 'plain' });
  expect(await task.ends()).toMatchObject({ status: 'completed', output: 3 });
});

test('the fallback takes over with the steps so far, repeats nothing unasked, and each agent undoes its own', async () => {
  const script = ({ task, steps }) => {
    if (task.agent === 'smart@1') return [call('note'), call('move')][steps.length] ?? cut();
    return [call('move', { amount: 1 }), call('move')][steps.length - 2];
  };
  const task = await rig.start(script, { agent: 'smart' });
  expect((await task.approval()).why).toContain('already made');
  expect((await task.show()).steps.map(({ agent }) => agent)).toEqual(['smart@1', 'smart@1', 'plain@1', 'plain@1']);

  await rig.admin.tasks.cancel(task.id);
  expect(statuses(await task.ends())).toEqual(['compensated', 'compensated', 'compensated', 'failed']);
});

test.each([
  ['smart', { status: 'completed', agent: 'plain@1' }],
  ['clerk', { status: 'handed_over', handover: { reason: 'agent_suspended' } }],
])('a task of %s, suspended past its time, goes on without it', async (agent, outcome) => {
  const task = await rig.start([call('pay')], { agent });
  const approval = await task.approval();
  await rig.admin.agents.suspend(agent);
  expect(await task.is(outcome.status)).toMatchObject(outcome);
  await rig.admin.agents.reinstate(agent);
  await refused(rig.approve(approval), 'approval_closed');
});

test.each([
  ['an unanswered question', { ask: 'Which order?' }, 'question'],
  ['an unanswered abstention', { abstain: 'missing_data' }, 'missing_data'],
  ["the agent's own wish", { handOver: 'The customer wants a person' }, 'agent_request'],
])('%s ends with a person, who can give the task back', async (_what, decision, reason) => {
  const task = await rig.start([decision], { agent: 'smart' });
  expect((await task.is('handed_over')).handover.reason).toBe(reason);
  await rig.admin.tasks.reply(task.id, { message: 'Go on' });
  expect(await task.ends()).toMatchObject({ status: 'completed', agent: 'smart@1' });
});

test('at its deadline a task fails and is undone, and a suspended one is handed over', async () => {
  const waiting = await rig.start([call('move'), call('pay')], { agent: 'hasty' });
  const suspended = await rig.start([call('move'), { abstain: 'missing_data' }], { agent: 'hasty' });
  await waiting.approval();
  await suspended.is('suspended');
  rig.clock.aheadMs = 3_600_000;
  for (const task of [waiting, suspended]) await task.workflow.signal('wake');

  expect(await waiting.ends()).toMatchObject({
    error: { code: 'deadline_exceeded' },
    steps: [{ status: 'compensated' }, { status: 'failed' }],
  });
  expect(statuses(await suspended.is('handed_over'))).toEqual(['verified']);
  await rig.admin.tasks.reply(suspended.id, { message: 'Go on' });
  expect((await suspended.ends()).status).toBe('completed');
});

test('a task that is with its agent cannot be completed by hand', async () => {
  const task = await rig.start([call('pay')]);
  await task.approval();
  await refused(rig.admin.tasks.complete(task.id), 'wrong_status');
});

test('a suspension that runs out beside a handover gets a new deadline', async () => {
  const hooks = { 'move.run': () => Promise.reject(new Error('reset')), 'move.verify': () => false };
  const task = await rig.start([call('move')], { hooks });
  const { steps } = await task.is('handed_over');
  await rig.admin.operations.resolve(steps[0].operationId, { outcome: 'happened' });
  const first = await task.reaches(({ suspension }) => suspension?.reason === 'verification_failed');
  await task.reaches(({ suspension }) => suspension.deadline > first.suspension.deadline);
  await rig.admin.tasks.cancel(task.id);
});
