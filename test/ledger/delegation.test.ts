import { NothingHappened } from '../../index.ts';
import { useLedger } from '../support/ledger-rig.ts';
import { ALLOW_ALL, refused, statuses } from '../support/rig.ts';
import { alertsOf, allTeamTools, delegate, startTeam, waitForTasks } from '../support/teams.ts';
import { gate } from '../support/until.ts';
import { call, createWorld } from '../support/world.ts';

const world = createWorld();
const limits = { maxDepth: 2, maxChildren: 3 };
const rig = useLedger(world, {
  agents: () => [
    world.agent({ limits, tools: [...world.usualTools(), ...allTeamTools(['clerk', 'absent'])] }),
    world.agent({ identity: 'boss', useCases: ['default'], tools: allTeamTools(['clerk']) }),
  ],
});
const team = (members, request) => startTeam(world, rig, members, request);
const hold = [{ ask: 'Shall I go on?' }];

test('children run in parallel, know only their own objective, and give their results', async () => {
  const [first, second] = [gate(), gate()];
  const { lead, a, b } = await team({
    lead: [
      delegate('a', { input: { topic: 'tides' } }),
      delegate('b'),
      waitForTasks,
      ({ steps }) => ({ done: steps[2].output }),
    ],
    a: { script: [call('look'), { done: 'from a' }], hooks: { 'look.run': first.pass } },
    b: { script: [call('look'), { done: 'from b' }], hooks: { 'look.run': second.pass } },
  });
  await Promise.all([
    first.reached,
    second.reached,
    lead.reaches(({ status, stepCount }) => status === 'blocked' && stepCount === 3),
  ]);
  first.open();
  second.open();

  expect((await lead.ends()).output).toEqual({
    allEnded: true,
    tasks: [a, b].map(({ id }) => ({ taskId: id, agent: 'clerk@1', status: 'completed', output: `from ${id.at(-1)}` })),
  });
  expect(a.seen[0]).toMatchObject({ objective: 'Be a', input: { topic: 'tides' }, steps: [], messages: [] });
  const { items } = await rig.starter.tasks.tree(lead.id);
  expect(items.map(({ id, parentId, steps }) => [id, parentId, steps.length])).toEqual([
    [lead.id, undefined, 3],
    [a.id, lead.id, 1],
    [b.id, lead.id, 1],
  ]);
  expect((await rig.starter.tasks.tree(a.id)).items).toHaveLength(1);
});

describe('the gateway judges a delegation', () => {
  test('by the policy', async () => {
    await rig.usePolicy(`${ALLOW_ALL}  - { id: alone, decision: deny, when: "resource == 'agents/clerk'" }`);
    const { lead } = await team({ lead: [delegate('a')] });
    expect((await lead.ends()).steps).toMatchObject([{ status: 'denied', error: { rule: 'alone' } }]);
    expect((await rig.admin.tasks.tree(lead.id)).items).toHaveLength(1);
  });

  test.each([
    [{ agent: 'boss' }, 'invalid_input'],
    [{ agent: 'absent' }, 'unknown_agent'],
    [{ useCase: 'other' }, 'unknown_use_case'],
    [{ after: ['nobody'] }, 'unknown_task'],
    [{ name: 'a' }, 'id_in_use'],
    [{ after: ['parent'] }, 'unknown_task'],
  ])('with %j as %s', async (fields, code) => {
    const { lead } = await team({ lead: [delegate('a'), delegate('b', fields)], a: [] });
    expect((await lead.ends()).steps[1].error.code).toBe(code);
  });

  test('by depth and fan-out', async () => {
    const members = await team({
      lead: ['a', 'b', 'c', 'd'].map((name) => delegate(name)),
      a: [delegate('a')],
      'a/a': [delegate('a')],
      b: [],
      c: [],
    });
    expect((await members.lead.ends()).steps.at(-1).error.code).toBe('max_children');
    expect((await members['a/a'].ends()).steps[0].error.code).toBe('max_depth');
  });
});

describe("a child's rights", () => {
  const underBoss = (script) =>
    team(
      { lead: [delegate('a', { useCase: 'auto' }), waitForTasks], a: script },
      { agent: 'boss', useCase: 'default' },
    );
  const grantBoss = (fields) => rig.admin.grants.add({ agent: 'boss', category: 'move', override: 'test', ...fields });

  test("are never wider than its parent's tier or bound", async () => {
    const none = await underBoss([call('move')]);
    expect((await none.lead.ends()).status).toBe('shadowed');
    expect((await none.a.show()).steps).toMatchObject([
      { status: 'shadowed', error: { message: expect.stringContaining('boss@1') } },
    ]);

    await grantBoss({ tier: 'auto', maxAmount: 5 });
    const bounded = await underBoss([call('move', { amount: 5 }), call('move', { amount: 6 })]);
    expect((await bounded.a.approval()).amount).toBe(6);
  });

  test("are its own, however wide its parent's", async () => {
    const { a } = await team({ lead: [delegate('a', { useCase: 'shadow' })], a: [call('move')] });
    expect(statuses(await a.ends())).toEqual(['shadowed']);
  });

  test('do not include what the policy denies its parent', async () => {
    await rig.usePolicy(`${ALLOW_ALL}  - { id: not-boss, decision: deny, agents: [boss], tools: [look] }`);
    const { a } = await underBoss([call('look')]);
    expect((await a.ends()).steps).toMatchObject([{ status: 'denied', error: { rule: 'not-boss' } }]);
  });

  test("follow its parent's input, whatever input it is given", async () => {
    await rig.usePolicy(
      `${ALLOW_ALL}  - { id: own-order, decision: deny, tools: [move], when: input.ref != task.input.ref }`,
    );
    const { a } = await team(
      { lead: [delegate('a', { input: { ref: 'orders/9' } })], a: [call('move', { ref: 'orders/9' })] },
      { input: { ref: 'orders/7' } },
    );
    expect((await a.ends()).steps).toMatchObject([{ status: 'denied', error: { rule: 'own-order' } }]);
  });

  test("are within its parent's caps", async () => {
    await rig.admin.grants.add({ agent: 'boss', category: 'note', tier: 'draft', override: 'test' });
    await rig.usePolicy(`${ALLOW_ALL}caps: [{ id: one, agents: [boss], tools: [note], calls: 1 }]`);
    const { a } = await underBoss([call('note', { amount: 1 }), call('note', { amount: 2 })]);
    expect(statuses(await a.ends())).toEqual(['executed', 'denied']);
  });

  test('do not make a repeated or rejected write a new one', async () => {
    const { a, b } = await team({
      lead: [call('move'), delegate('a'), waitForTasks, delegate('b')],
      a: [call('move')],
      b: [call('move')],
    });
    await rig.approver.approvals.reject((await a.approval()).id);
    expect((await b.ends()).steps).toMatchObject([{ error: { code: 'already_rejected' } }]);
  });

  test('stop while a person has suspended its parent', async () => {
    const reading = gate();
    const { lead, a } = await team({
      lead: [delegate('a'), waitForTasks],
      a: { script: [call('look'), call('move')], hooks: { 'look.run': reading.pass } },
    });
    await reading.reached;
    await rig.admin.tasks.suspend(lead.id);
    reading.open();
    expect(await a.reaches(({ steps }) => steps[0].status === 'read')).toMatchObject({
      stepCount: 1,
      suspension: { reason: 'parent_suspended' },
    });
    await rig.admin.tasks.resume(lead.id);
    expect(statuses(await a.ends())).toEqual(['read', 'verified']);
  });

  test("stop with its parent's agent, and come back with it", async () => {
    const { a } = await underBoss({
      script: [call('look'), call('look', { amount: 1 })],
      hooks: { 'look.run': (_input, _context, nth) => nth === 1 && rig.admin.agents.suspend('boss') },
    });
    expect((await a.reaches(({ steps }) => steps[0]?.status === 'read')).suspension.reason).toBe('agent_suspended');
    await rig.admin.agents.reinstate('boss');
    expect(statuses(await a.ends())).toEqual(['read', 'read']);
  });
});

test("a child's approval shows its ancestry, is not for whoever started the top, and continues the child", async () => {
  const members = await team({
    lead: [delegate('a'), waitForTasks],
    a: [delegate('b'), waitForTasks],
    'a/b': [call('look'), call('pay')],
  });
  const approval = await members['a/b'].approval();
  expect(approval.ancestry).toEqual([
    { taskId: members.lead.id, agent: 'clerk@1', objective: 'Lead the work' },
    { taskId: members.a.id, agent: 'clerk@1', objective: 'Be a' },
  ]);
  await refused(rig.approve(approval, {}, await rig.person('requester', ['approver'])), 'self_approval');
  await rig.approve(approval);
  expect((await members.lead.ends()).status).toBe('completed');
  expect(members['a/b'].calls.filter(({ name }) => name.endsWith('.run')).map(({ name }) => name)).toEqual([
    'look.run',
    'pay.run',
  ]);
});

test.each([
  [false, ['open', 'late', 'deep', 'done', 'early']],
  [true, []],
])('cancelling a parent with keep: %s cancels its children, and undoes %j', async (keep, expected) => {
  const undone = [];
  const hooks = { 'move.undo': ({ ref }) => undone.push(ref) };
  const move = (ref) => call('move', { ref });
  const members = await team({
    lead: {
      script: [move('early'), delegate('done'), waitForTasks, move('late'), delegate('open'), waitForTasks],
      hooks,
    },
    done: { script: [move('done'), delegate('deep'), waitForTasks], hooks },
    'done/deep': { script: [move('deep')], hooks },
    open: { script: [move('open'), call('pay')], hooks },
  });
  const approval = await members.open.approval();
  await rig.starter.tasks.cancel(members.lead.id, { keep });
  await refused(rig.approve(approval), 'approval_closed');
  expect((await members.lead.ends()).status).toBe('cancelled');
  expect(undone).toEqual(expected);
  expect(await members.open.show()).toMatchObject({ status: 'cancelled', error: { code: 'parent_ended' } });
  expect((await members.done.show()).status).toBe('completed');
});

test('a cancellation reaches the writes below a child that a person completed, and nothing is built on them after', async () => {
  const members = await team({
    lead: [delegate('a'), waitForTasks, ...hold],
    a: [delegate('b'), { handOver: 'Yours' }],
    'a/b': [call('move'), ...hold],
  });
  await Promise.all([members.a.is('handed_over'), members['a/b'].is('awaiting_reply')]);
  await rig.admin.tasks.complete(members.a.id);
  await members.lead.is('awaiting_reply');
  await rig.admin.tasks.cancel(members.lead.id);
  await members.lead.ends();
  expect(statuses(await members['a/b'].show())).toEqual(['compensated']);
  expect((await (await rig.start([], { after: [members.a.id] })).ends()).error).toMatchObject({
    code: 'prerequisite_failed',
    message: expect.stringContaining('undone'),
  });
});

test("a parent that reads again after each child's write is not looping", async () => {
  const names = ['a', 'b'];
  const children = Object.fromEntries(names.map((ref) => [ref, [call('move', { ref })]]));
  const { lead } = await team({
    lead: [...names.flatMap((name) => [call('look'), delegate(name), waitForTasks]), call('look')],
    ...children,
  });
  expect((await lead.ends()).status).toBe('completed');
});

test('a parent whose child ends while it decides to finish decides again', async () => {
  const deciding = gate();
  const finish = ({ children: [{ status }] }) =>
    status === 'completed' ? { done: status } : deciding.pass().then(() => ({ done: status }));
  const { lead, a } = await team({
    lead: [delegate('a'), finish],
    a: () => deciding.reached.then(() => ({ done: 1 })),
  });
  await a.ends();
  deciding.open();
  expect((await lead.ends()).output).toBe('completed');
});

describe("a child's failure", () => {
  const hooks = { 'look.run': () => Promise.reject(new NothingHappened('quota_exhausted', 'No searches left')) };
  const failing = { script: [call('look'), { fail: 'no_sources', detail: 'I found nothing', retryable: true }], hooks };

  test("fails each ancestor that ignores it, and the tool's code travels up", async () => {
    const members = await team({
      lead: [delegate('a'), waitForTasks],
      a: [delegate('b'), waitForTasks],
      'a/b': failing,
    });
    const error = {
      code: 'no_sources',
      retryable: true,
      cause: { taskId: members['a/b'].id, tool: 'look', code: 'quota_exhausted' },
    };
    expect(await members.lead.ends()).toMatchObject({
      status: 'failed',
      error,
      failedChildren: [{ taskId: members.a.id, error, accepted: false }],
    });
    expect(members.lead.seen.at(-1).steps[1].output.tasks).toMatchObject([{ status: 'failed', error }]);
  });

  test('stays the cause when the parent fails in its own words', async () => {
    const { lead } = await team({ lead: [delegate('a'), waitForTasks, { fail: 'no_report' }], a: failing });
    expect((await lead.ends()).error).toMatchObject({ code: 'no_report', cause: { code: 'quota_exhausted' } });
  });

  test('can be accepted, by name, and is still listed', async () => {
    const { lead, a } = await team({
      lead: [delegate('a'), waitForTasks, { done: 'partial', accept: ['a'] }],
      a: failing,
    });
    expect(await lead.ends()).toMatchObject({
      status: 'completed',
      failedChildren: [{ taskId: a.id, accepted: true }],
    });
  });

  test('is not missed by a parent that does not wait', async () => {
    const { lead, a } = await team({ lead: [delegate('a')], a: hold });
    await a.is('awaiting_reply');
    await lead.reaches(({ status }) => status === 'blocked' && lead.seen.length === 2);
    await rig.admin.tasks.cancel(a.id);
    expect(await lead.ends()).toMatchObject({ status: 'failed', failedChildren: [{ status: 'cancelled' }] });
    expect(lead.seen.at(-1).children).toMatchObject([{ taskId: a.id, status: 'cancelled' }]);
  });
});

describe('a shared task list', () => {
  test('runs a task after those that it names, with their results, and shows the list to each member', async () => {
    const { lead, a, sum } = await team({
      lead: [delegate('a'), delegate('sum', { after: ['a'] }), waitForTasks],
      a: ({ messages }) => (messages.length === 0 ? hold[0] : { done: 7 }),
      sum: [call('list_tasks'), ({ prerequisites }) => ({ done: prerequisites[0].output + 1 })],
    });
    await Promise.all([a.is('awaiting_reply'), lead.reaches(({ stepCount }) => stepCount === 3)]);
    expect([(await sum.show()).status, sum.seen]).toEqual(['blocked', []]);
    await rig.starter.tasks.reply(a.id, { message: 'Yes' });
    const ended = await sum.ends();
    expect(ended.output).toBe(8);
    expect(ended.steps[0].output.tasks).toMatchObject([
      { taskId: lead.id, status: 'blocked' },
      { taskId: a.id, status: 'completed', objective: 'Be a' },
      { taskId: sum.id, status: 'running', after: [a.id] },
    ]);
  });

  test.each([
    ['a child that waits for its parent', [call('wait_for_tasks', { tasks: ['parent'] })]],
    ['a task that is to come after its own ancestor', [delegate('b', { after: ['parent'] })]],
    ['a task that waits for itself', [call('wait_for_tasks', { tasks: ['a'] })]],
  ])('reports %s as a deadlock', async (_what, script) => {
    const { lead, a } = await team({ lead: [delegate('a')], a: script });
    expect((await a.ends()).steps[0].error).toEqual({ code: 'deadlock', message: expect.stringContaining(a.id) });
    expect(await alertsOf(rig, a)).toEqual(['deadlock']);
    expect((await lead.ends()).status).toBe('completed');
  });
});

test("a secret stays masked when it passes to a child, and a child's when it comes back", async () => {
  const { lead } = await team({
    lead: [call('look', { pin: 'pin-of-the-lead' }), delegate('a', { objective: 'Use pin-of-the-lead' }), waitForTasks],
    a: [call('look', { pin: 'pin-of-the-child' }), { done: 'I used pin-of-the-child' }],
  });
  await lead.ends();
  expect(JSON.stringify(await rig.admin.tasks.tree(lead.id))).not.toContain('pin-of-the');
  expect(lead.seen.at(-1).children[0].output).toBe('I used pin-of-the-child');
});
