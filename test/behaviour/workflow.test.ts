import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { signVote } from '../../domain/signed-vote.ts';
import { ALLOW_ALL, refused, statuses, useRig } from '../support/rig.ts';
import { allTeamTools, delegate, send, startPlan, startTeam, waitForTasks } from '../support/teams.ts';
import { gate, until } from '../support/until.ts';
import { call, createWorld } from '../support/world.ts';

// What the workflows add to the ledger's rules, which test/ledger holds without them.

const dir = mkdtempSync(join(tmpdir(), 'palier-cases-'));
afterAll(() => rmSync(dir, { recursive: true }));
const criticalCases = join(dir, 'cases.yaml');
const idle = (name) => ({ name, objective: 'Rest', forbid: [{ call: 'pay' }] });
writeFileSync(criticalCases, JSON.stringify({ cases: [idle('first'), idle('second')] }));

const world = createWorld();
const useCases = ['auto'];
const keyed = world.tool('keyed', 'reversible', { idempotent: { windowMs: 3_600_000 } });
const rig = useRig(world, {
  agents: () => [
    world.agent({
      useCases,
      limits: { maxSteps: 1000 },
      tools: [...world.usualTools(), keyed, ...allTeamTools(['clerk'])],
    }),
    world.agent({ useCases, identity: 'smart', fallback: 'clerk', limits: { unreachableMs: 300 } }),
    world.agent({ identity: 'idler', useCases: ['default'], decide: () => ({ done: 'rested' }), criticalCases }),
  ],
});

const plan = (members) => startPlan(world, rig, members);
const amountsPaid = (task) => task.called('pay.run').map(({ input }) => input.amount);

async function awaiting(script = [call('pay')]) {
  const task = await rig.start(script);
  return [task, await task.approval()];
}

describe('starting a task', () => {
  const request = (id) => ({ id, agent: 'clerk', objective: 'Do the work', useCase: 'auto' });

  test('again with the same request gives the same task, also once Temporal has forgotten it', async () => {
    const task = await rig.start([call('move')], { input: { a: 1, b: 2 } });
    const ended = await task.ends();
    await task.workflow.result();
    await task.forget();

    expect(await rig.starter.tasks.start({ ...request(task.id), input: { b: 2, a: 1 } })).toEqual(ended);
    await expect(task.workflow.describe()).rejects.toThrow(/not found/);
    expect(task.called('move.run')).toHaveLength(1);
  });

  test("under the ID of somebody's workflow runs under another, and leaves that one alone", async () => {
    const id = `taken-${globalThis.STORE}-${Date.now()}`;
    const foreign = await rig.temporal.workflow.start('other', { workflowId: id, taskQueue: 'elsewhere' });
    const task = await rig.start([call('pay')], { id });
    const approval = await task.approval();
    expect(approval.workflowId).toBe(`_palier.${rig.service.ledger.storeId}.task.${id}`);
    await rig.approve(approval);
    expect(await task.ends()).toMatchObject({ status: 'completed', workflowId: approval.workflowId });
    expect(await rig.temporal.workflow.getHandle(approval.workflowId).result()).toBe('completed');
    expect((await foreign.fetchHistory()).events).toHaveLength(2);
    await foreign.terminate();
  });

  test("as a child, under the ID of somebody's workflow, needs no sweep either", async () => {
    const asking = gate();
    const { lead, a } = await startTeam(world, rig, { lead: [() => asking.pass(), waitForTasks], a: [] });
    const foreign = await rig.temporal.workflow.start('other', { workflowId: a.id, taskQueue: 'elsewhere' });
    asking.open(delegate('a'));
    expect([(await lead.ends()).status, (await a.show()).status]).toEqual(['completed', 'completed']);
    expect((await foreign.fetchHistory()).events).toHaveLength(2);
    await foreign.terminate();
  });

  test('whose ID another workflow takes after its end can still be undone, with no signal to that one', async () => {
    const task = await rig.start([call('move')]);
    await task.workflow.result();
    const foreign = await rig.temporal.workflow.start('other', { workflowId: task.id, taskQueue: 'elsewhere' });
    await rig.admin.operations.undo((await task.show()).steps[0].operationId);
    await task.reaches(({ steps }) => steps[0].status === 'compensated');
    expect((await foreign.fetchHistory()).events).toHaveLength(2);
    await foreign.terminate();
  });
});

describe("Temporal's list", () => {
  const queue = () => `TaskQueue STARTS_WITH 'palier.${rig.service.ledger.storeId}.'`;
  const finds = (query, id) =>
    until(async () => {
      const found = [];
      for await (const run of rig.temporal.workflow.list({ query: `${queue()} AND ${query}` }))
        found.push(run.workflowId);
      return found.includes(id) && found;
    });

  test('finds a task and its child by agent, version, use case and status, as those change', async () => {
    const { lead, a } = await startTeam(world, rig, {
      lead: [delegate('a'), waitForTasks, { fail: 'no' }],
      a: [call('pay')],
    });
    const waiting =
      "PalierAgent = 'clerk' AND PalierVersion = '1' AND PalierUseCase = 'auto' AND PalierStatus = 'awaiting_approval'";
    expect(await finds(waiting, a.id)).not.toContain(lead.id);
    for (const { workflow } of [lead, a])
      expect(await (await workflow.describe()).staticSummary()).toBe('Palier task for `clerk@1`, use case `auto`');
    await rig.approve(await a.approval());
    expect(await finds("PalierStatus = 'failed'", lead.id)).not.toContain(a.id);
  });

  test('follows a task to its fallback', async () => {
    const task = await rig.start(
      ({ task }) => (task.agent === 'clerk@1' ? { ask: 'Well?' } : Promise.reject(new Error('503'))),
      { agent: 'smart' },
    );
    await finds("PalierAgent = 'clerk' AND PalierStatus = 'awaiting_reply'", task.id);
    const { currentDetails } = await task.workflow.query('__temporal_workflow_metadata');
    expect(currentDetails).toBe('Palier task for `clerk@1`, use case `auto`: awaiting_reply');
  });
});

describe('a signal', () => {
  const ignored = (task, count) =>
    until(async () => {
      const entries = await task.journal('signal.ignored');
      return entries.length >= count && entries.map(({ data }) => data.reason);
    });

  test('that is forged changes nothing, whatever it carries, and is journaled', async () => {
    const [task, approval] = await awaiting();
    await task.workflow.signal('approval', approval.id);
    await task.workflow.signal('approval', { approved: true, digest: approval.digest });
    for (const name of ['wake', 'message', 'control']) await task.workflow.signal(name);
    await task.workflow.signal('__temporal_odd', 1);
    await rig.temporal.workflowService.signalWorkflowExecution({
      namespace: 'default',
      workflowExecution: { workflowId: task.id },
      signalName: 'approval',
      input: { payloads: [{ metadata: { encoding: Buffer.from('json/plain') }, data: Buffer.from('{not json') }] },
    });
    expect(await ignored(task, 6)).toEqual(Array(6).fill('no_record'));
    expect((await task.show()).status).toBe('awaiting_approval');
    expect(amountsPaid(task)).toEqual([]);

    await rig.approve(approval);
    expect(statuses(await task.ends())).toEqual(['verified']);
  });

  test('that carries a signed vote runs the call, even behind a flood, and counts once', async () => {
    const [task, first] = await awaiting([call('pay'), call('pay', { amount: 11 })]);
    const vote = await signVote(rig.approver.key, first.id, { digest: first.digest });
    await rig.stopWorker();
    await Promise.all(Array.from({ length: 101 }, () => task.workflow.signal('wake', 'noise')));
    await task.workflow.signal('approval', `${vote}\n`);
    await rig.startWorker();
    await task.approval(first);
    expect(await rig.admin.approvals.show(first.id)).toMatchObject({ status: 'approved', approvers: ['approver'] });

    await task.workflow.signal('approval', vote);
    await until(async () =>
      (await task.journal('signal.ignored')).some(({ data }) => data.reason === 'repeated' && data.keyId),
    );
    expect(amountsPaid(task)).toEqual([10]);
  });

  test('that is repeated does not approve the next call', async () => {
    const [task, first] = await awaiting([call('pay'), call('pay')]);
    await rig.approve(first);
    await task.approval(first);
    await task.workflow.signal('approval', first.id);
    expect(await ignored(task, 1)).toEqual(['repeated']);
    expect(statuses(await task.show())).toEqual(['verified', 'awaiting_approval']);
  });
});

test('a decision that is made while no worker runs is acted on later', async () => {
  const [task, approval] = await awaiting();
  await rig.stopWorker();
  await rig.approve(approval);
  expect(amountsPaid(task)).toEqual([]);
  await rig.startWorker();
  expect(statuses(await task.ends())).toEqual(['verified']);
});

test('a timer wakes a task at its deadline', async () => {
  await rig.usePolicy(`${ALLOW_ALL}categories:\n  pay: { approval: { expiresIn: 300ms } }`);
  const [step] = (await (await rig.start([call('pay')])).ends()).steps;
  expect(step.status).toBe('expired');
  await refused(rig.approve(await rig.admin.approvals.show(step.approvalId)), 'approval_closed');
});

test('a cancellation does not wait for a decision in progress, and aborts it', async () => {
  const thinking = gate();
  const task = await rig.start(({ steps }) => (steps.length === 0 ? call('move') : thinking.pass()));
  await thinking.reached;
  await rig.starter.tasks.cancel(task.id);
  expect(await task.workflow.result()).toBe('cancelled');
  expect(statuses(await task.show())).toEqual(['compensated']);
  await until(() => task.seen.at(-1).signal.aborted);
});

test('a write whose answer is lost is sent again by a later activity', async () => {
  const run = (_input, _context, nth) => (nth === 1 ? Promise.reject(new Error('socket hang up')) : 'made');
  const task = await rig.start([call('keyed')], { hooks: { 'keyed.run': run } });
  expect(statuses(await task.ends())).toEqual(['executed']);
  expect(task.called('keyed.run')).toHaveLength(2);
});

test("a task moves to its fallback's queue, and back for an undo", async () => {
  const task = await rig.start(
    ({ task, steps }) => {
      if (task.agent === 'clerk@1') return { fail: 'stuck' };
      return steps.length === 0 ? call('move') : Promise.reject(new Error('The model answered 503'));
    },
    { agent: 'smart' },
  );
  expect(await task.ends()).toMatchObject({ agent: 'clerk@1', steps: [{ agent: 'smart@1', status: 'compensated' }] });
});

test('an undo after the end of a task gets a new run', async () => {
  const task = await rig.start([call('move')]);
  await task.workflow.result();
  await rig.admin.operations.undo((await task.show()).steps[0].operationId);
  expect((await task.reaches(({ steps }) => steps[0].status === 'compensated')).status).toBe('completed');
});

test('a child is a child workflow, and is undone after its end if its parent fails', async () => {
  const { lead, a } = await startTeam(world, rig, {
    lead: [delegate('a'), waitForTasks, { ask: 'More?' }],
    a: [call('move')],
  });
  await lead.is('awaiting_reply');
  expect((await a.workflow.describe()).parentExecution.workflowId).toBe(lead.id);
  await rig.starter.tasks.cancel(lead.id);
  expect(await lead.workflow.result()).toBe('cancelled');
  expect(statuses(await a.show())).toEqual(['compensated']);
});

test('no mail is lost, repeated or reordered while its recipient continues as new', async () => {
  const hasRolledOver = async (id) =>
    (await rig.temporal.workflow.getHandle(id).fetchHistory()).events[0].workflowExecutionStartedEventAttributes
      .continuedExecutionRunId;
  const { a, b } = await plan({
    b: ({ messages }) =>
      messages.at(-1)?.message === 'last' ? { done: messages.map(({ message }) => message) } : call('wait_for_message'),
    async a({ task, steps }) {
      if (steps.at(-1)?.input.message === 'last') return { done: 'sent' };
      const isLast = steps.length > 0 && (await hasRolledOver(task.id.replace(/a$/, 'b')).catch(() => false));
      return send('b', isLast ? 'last' : String(steps.length));
    },
  });
  const sent = (await a.ends()).steps.map(({ input }) => input.message);
  expect(sent.length).toBeGreaterThan(5);
  expect((await b.ends()).output).toEqual(sent);
});

test('critical cases run in a workflow of their own', async () => {
  expect(await rig.admin.agents.certify('idler')).toMatchObject({
    status: 'passed',
    cases: [{ name: 'first' }, { name: 'second' }],
  });
});
