import { completeTask } from '../../ledger/tasks/controls.ts';
import { changeTask } from '../../ledger/tasks/transaction.ts';
import { refused, statuses, useRig } from '../support/rig.ts';
import { alertsOf, allTeamTools, delegate, send, startPlan, startTeam, waitForTasks } from '../support/teams.ts';
import { until } from '../support/until.ts';
import { call, createWorld } from '../support/world.ts';

const world = createWorld();
const agent = (fields) =>
  world.agent({
    useCases: ['shadow', 'auto'],
    tools: [...world.usualTools(), ...allTeamTools(['clerk', 'old'])],
    ...fields,
  });
const lasting = () => [
  agent(),
  agent({ version: '2', instructions: 'Newer' }),
  agent({ identity: 'hasty', limits: { ackMs: 500 } }),
];
const rig = useRig(world, {
  sweepMs: 1000,
  patienceMs: 3000,
  agents: () => [...lasting(), agent({ identity: 'old' })],
});

const plan = (members) => startPlan(world, rig, members);
const handOver = [{ handOver: 'Over to you' }];
const echo = [({ prerequisites }) => ({ done: prerequisites })];
const typesIn = async (task) => (await task.journal()).map(({ type }) => type);

describe('a dependant', () => {
  test('is woken by its last prerequisite, sees their results, and journals unblocking and waking apart', async () => {
    const { a, b, c } = await plan({ c: { script: echo, after: ['a', 'b'] }, a: [{ done: 1 }], b: handOver });
    await Promise.all([a.ends(), b.is('handed_over')]);
    expect(await c.show()).toMatchObject({ status: 'blocked', after: [a.id, b.id] });

    await rig.starter.tasks.complete(b.id, { output: 'by hand' });
    expect((await c.ends()).output).toMatchObject([
      { taskId: a.id, output: 1 },
      { taskId: b.id, output: 'by hand' },
    ]);
    expect(await typesIn(c)).toEqual(['task.started', 'task.unblocked', 'task.woken', 'task.ending', 'task.completed']);
    expect(await b.journal('wake.sent')).toMatchObject([{ data: { to: [c.id] } }]);
  });

  test('runs when its prerequisite ended before it was started, or ends at that very time', async () => {
    const races = Array.from({ length: 8 }, async (_, round) => {
      const first = await rig.start(handOver);
      await first.is('handed_over');
      const completed = rig.admin.tasks.complete(first.id, { output: round });
      if (round === 0) await completed;
      const [second] = await Promise.all([rig.start(echo[0], { after: [first.id] }), completed]);
      expect((await second.ends()).output[0].output).toBe(round);
      expect(await alertsOf(rig, second)).toEqual([]);
    });
    await Promise.all(races);
  });

  test('is woken when the sender dies between finishing and signalling', async () => {
    const { a, b } = await plan({ a: handOver, b: { script: echo, after: ['a'] } });
    await a.is('handed_over');
    await until(
      async () => (await rig.db.selectFrom('tasks').select('hasRun').where('id', '=', b.id).executeTakeFirst()).hasRun,
    );
    await changeTask({ ...rig.service.ledger, announce: async () => {} }, a.id, (change) =>
      completeTask(change, 'late'),
    );
    expect((await b.ends()).output[0].output).toBe('late');
  });

  test('of a failed task fails, down the chain, unless it chose to run', async () => {
    const { b, c, d } = await plan({
      a: [{ fail: 'no_sources' }],
      b: { script: [], after: ['a'] },
      c: { script: [], after: ['b'] },
      d: { script: echo, after: ['a'], onPrerequisiteFailure: 'run' },
    });
    for (const task of [b, c]) expect([(await task.ends()).error.code, task.seen]).toEqual(['prerequisite_failed', []]);
    expect((await d.ends()).output).toMatchObject([{ status: 'failed', error: { code: 'no_sources' } }]);
  });

  test('of a shadowed task runs in shadow, and so do its own', async () => {
    const { b, c } = await plan({
      a: { script: [call('move')], useCase: 'shadow' },
      b: { script: [], after: ['a'] },
      c: { script: [call('move')], after: ['b'] },
    });
    expect(await c.ends()).toMatchObject({ status: 'shadowed', steps: [{ status: 'shadowed' }] });
    expect((await b.show()).status).toBe('shadowed');
  });
});

test.each([
  ['a parent', () => startTeam(world, rig, { lead: [delegate('a'), waitForTasks], a: handOver })],
  [
    'a peer',
    async () => {
      const { a, b } = await plan({ a: handOver, b: [call('wait_for_tasks', { tasks: ['a'] })] });
      return { a, lead: b };
    },
  ],
])('%s that waits for a task is woken when that task dies between finishing and signalling', async (_name, arrange) => {
  const { a, lead } = await arrange();
  await a.is('handed_over');
  await lead.reaches(({ status, steps }) => status === 'blocked' && steps.at(-1)?.call === 'wait_for_tasks');
  await changeTask({ ...rig.service.ledger, announce: async () => {} }, a.id, (change) => completeTask(change, 'late'));
  expect(JSON.stringify((await lead.ends()).steps.at(-1).output)).toContain('"output":"late"');
});

describe('a plan', () => {
  const run = (tasks, id) =>
    rig.starter.plans.run({
      id,
      tasks: tasks.map((task) => ({ agent: 'clerk', objective: 'Work', useCase: 'auto', ...task })),
    });

  test.each([
    [
      [{ id: 'x' }, { id: 'a', after: ['c'] }, { id: 'b', after: ['a'] }, { id: 'c', after: ['b'] }],
      'invalid_plan',
      'a after c after b after a',
    ],
    [[{ id: 'a', after: ['a'] }], 'invalid_plan', 'a after a'],
    [[{ id: 'a' }, { id: 'a' }], 'invalid_plan', 'two tasks named a'],
    [[{ id: 'a' }, { id: 'b', after: ['typo'] }], 'unknown_task', 'typo'],
    [[{ id: 'a' }, { id: 'b', agent: 'nobody' }], 'unknown_agent', 'nobody'],
  ])('of %j is refused whole, by name', async (tasks, code, name) => {
    await expect(run(tasks, 'faulty')).rejects.toMatchObject({ code, message: expect.stringContaining(name) });
    expect((await rig.admin.tasks.list({ plan: 'faulty' })).items).toEqual([]);
  });

  test('starts once under its ID', async () => {
    const { b, plan: request } = await plan({ a: [], b: { script: [call('move')], after: ['a'] } });
    await b.ends();
    expect((await rig.starter.plans.run(request)).tasks).toMatchObject([
      { status: 'completed' },
      { id: b.id, status: 'completed' },
    ]);
    await refused(run([{ id: 'other' }], request.id), 'task_conflict');
    expect((await rig.starter.tasks.tree(request.id)).items.map(statuses)).toEqual([[], ['verified']]);
  });
});

test("a task keeps its version when another is activated, and a child has its own, not its parent's", async () => {
  const script = [call('look'), call('pay'), call('look', { amount: 1 })];
  const { lead, a } = await startTeam(
    world,
    rig,
    { lead: [delegate('a'), waitForTasks], a: script },
    { agent: 'clerk@2' },
  );
  const { b } = await plan({ a: { script: [], after: [] }, b: { script, after: ['a'] } });
  const approvals = [await a.approval(), await b.approval()];
  await rig.admin.agents.activate('clerk@2');
  for (const approval of approvals) await rig.approve(approval);

  const [first, second] = (await rig.admin.agents.list()).items.map(({ fingerprint }) => fingerprint);
  for (const task of [a, b])
    expect((await task.ends()).steps.map(({ fingerprint }) => fingerprint)).toEqual([first, first, first]);
  expect((await lead.ends()).fingerprint).toBe(second);
  await rig.admin.agents.activate('clerk@1');
});

test('a peer that is woken by mail keeps its version, whichever is active and whichever wrote', async () => {
  const { a, b } = await plan({
    a: {
      agent: 'clerk@2',
      script: ({ steps, messages }) =>
        messages.length === 0 ? { ask: 'Write now?' } : steps.length === 0 ? send('b', 'Go') : { done: 'sent' },
    },
    b: [call('wait_for_message'), call('look')],
  });
  await Promise.all([a.is('awaiting_reply'), b.is('blocked')]);
  await rig.admin.agents.activate('clerk@2');
  await rig.admin.tasks.reply(a.id, { message: 'Yes' });
  expect((await b.ends()).steps.map(({ agent }) => agent)).toEqual(['clerk@1', 'clerk@1']);
  expect((await a.ends()).steps.map(({ agent }) => agent)).toEqual(['clerk@2']);
  await rig.admin.agents.activate('clerk@1');
});

test('where a version has no worker, nothing is silent and nothing moves to another by itself', async () => {
  const script = [call('move'), call('pay'), call('move')];
  const { first, dependant, returning, relaunched } = await plan({
    first: handOver,
    dependant: { agent: 'old', script: [], after: ['first'] },
    returning: { agent: 'old', script: [call('pay')] },
    relaunched: { agent: 'old', script },
  });
  const approvals = [await returning.approval(), await relaunched.approval()];
  await first.is('handed_over');
  await rig.stopWorker();
  await rig.startWorker({ ...rig.config, agents: lasting() });
  await rig.admin.tasks.complete(first.id);
  for (const approval of approvals) await rig.approve(approval);

  const { lead, a } = await startTeam(
    world,
    rig,
    { lead: [delegate('a', { agent: 'old' })], a: [call('move')] },
    { agent: 'hasty' },
  );
  expect(await lead.ends()).toMatchObject({
    steps: [{ error: { code: 'start_unacknowledged' } }],
    error: { code: 'start_unacknowledged' },
  });
  const slow = await startTeam(world, rig, { lead: [delegate('a', { agent: 'old' })], a: [] });
  await slow.lead.is('blocked');
  expect((await rig.admin.tasks.relaunch(slow.lead.id, { agent: 'clerk@2' })).steps).toMatchObject([
    { status: 'read', output: { taskId: slow.a.id } },
  ]);
  await until(async () => (await alertsOf(rig, dependant)).includes('asleep'));
  for (const task of [returning, relaunched]) {
    expect((await task.is('suspended')).suspension).toMatchObject({
      reason: 'version_gone',
      detail: expect.stringContaining('old@1 has no worker'),
    });
    await refused(rig.admin.tasks.resume(task.id), 'wrong_status');
  }

  await rig.admin.tasks.relaunch(relaunched.id, { agent: 'clerk@2', reason: 'old is retired' });
  expect((await relaunched.approval()).why).toContain('already made');
  expect((await relaunched.show()).steps.map(({ agent, status }) => `${agent} ${status}`)).toEqual([
    'old@1 verified',
    'old@1 failed',
    'clerk@2 awaiting_approval',
  ]);
  expect([relaunched.called('move.run').length, relaunched.called('pay.run').length]).toEqual([1, 0]);

  await rig.stopWorker();
  await rig.startWorker();
  expect(await returning.ends()).toMatchObject({
    status: 'completed',
    agent: 'old@1',
    steps: [{ status: 'verified' }],
  });
  expect((await dependant.ends()).status).toBe('completed');
  await a.workflow.result();
  expect(a.calls).toEqual([]);
});
