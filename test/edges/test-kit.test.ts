import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { MockLanguageModelV3 } from 'ai/test';
import { z } from 'zod';
import { createTestPalier } from '../../devtools/testing/palier.ts';
import { defineAgent, defineOutsideAgent, defineTool } from '../../index.ts';
import { scratch } from '../stack/scratch.ts';
import { ALLOW_ALL, statuses } from '../support/rig.ts';
import { allTeamTools, bySteps, delegate, waitForTasks } from '../support/teams.ts';
import { gate } from '../support/until.ts';
import { call, createWorld } from '../support/world.ts';

const world = createWorld();
const tools = [
  ...world.usualTools(),
  world.tool('wire', 'reversible', { lookup: true, settleMs: 60_000 }),
  ...allTeamTools(['clerk']),
];
let palier;
afterEach(() => palier.close());

async function open({ source = ALLOW_ALL, agent = world.agent({ useCases: ['default'], tools }), ...options } = {}) {
  const policy = join(scratch(), 'policy.yaml');
  writeFileSync(policy, source);
  palier = await createTestPalier({ environment: 'production', policy, agents: [agent] }, options);
}

async function run(id, script) {
  const { calls } = world.enter(id, script, {});
  const task = await palier.run({ id, agent: 'clerk', objective: 'Work' });
  return {
    ...task,
    runs: (tool) => calls.filter(({ name }) => name === `${tool}.run`).map(({ input }) => input.amount),
  };
}

test('a task runs up to each person, who approves, edits, rejects or replies', async () => {
  await open({ source: `${ALLOW_ALL}categories:\n  pay: { approval: { approvers: 2 } }` });
  expect((await run('unready', [call('move')])).status).toBe('shadowed');
  await expect(palier.approve('unready')).rejects.toThrow('its last step, move, is shadowed');

  await palier.grant('clerk', { move: 'auto', pay: 'approval' });
  const task = await run('ready', [call('move'), call('pay'), call('pay', { amount: 99 }), { ask: 'More?' }]);
  expect(statuses(task)).toEqual(['verified', 'awaiting_approval']);
  await expect(palier.approve(task, { by: 'starter' })).rejects.toMatchObject({ code: 'self_approval' });
  await palier.approve(task, { input: { amount: 5 } });
  expect(task.runs('pay')).toEqual([]);
  await palier.approve(task, { by: 'second' });
  expect((await palier.reject(task, { reason: 'Enough' })).question).toBe('More?');
  expect(statuses(await palier.reply(task, 'No'))).toEqual(['verified', 'edited', 'verified', 'rejected']);
  expect([task.runs('pay'), (await palier.client.journal.verify()).ok]).toEqual([[5], true]);
});

test("a child's approval is its parent's to give, and expires only when the clock is moved", async () => {
  await open();
  await palier.grant('clerk', { pay: 'approval' });
  const child = world.enter('lead/a', [call('pay'), call('pay', { amount: 2 })], {});
  const lead = await run('lead', bySteps(delegate('a'), waitForTasks));
  expect((await palier.approve(lead)).status).toBe('blocked');
  await palier.moveClock(23 * 3_600_000);
  expect((await palier.approval(lead)).taskId).toBe('lead/a');
  await palier.moveClock(3_600_000);
  expect([(await palier.show(lead)).status, statuses(await palier.show('lead/a'))]).toEqual([
    'completed',
    ['verified', 'expired'],
  ]);
  expect(child.calls.filter(({ name }) => name === 'pay.run')).toHaveLength(1);
});

test('a lost request is sent again after its settling time, and a lost answer with no lookup goes to a person', async () => {
  await open();
  await palier.grant('clerk', { wire: 'auto', move: 'auto' });
  palier.loseRequest('wire');
  palier.loseAnswer('move');
  const task = await run('lossy', [call('wire'), call('move')]);
  expect([statuses(task), task.suspension.reason, task.runs('wire'), task.runs('move')]).toEqual([
    ['executed', 'unknown'],
    'unknown_outcome',
    [10],
    [10],
  ]);
  await palier.client.operations.resolve(task.steps[1].operationId, { outcome: 'happened', output: {} });
  await palier.settle();
  expect((await palier.show(task)).status).toBe('completed');
  expect(() => palier.loseAnswer('mvoe')).toThrow('There are: look, note, move');
});

test("a mock model's call meets the policy at the time that the test has set", async () => {
  const contents = [
    [{ type: 'tool-call', toolCallId: '1', toolName: 'look', input: '{}' }],
    [{ type: 'text', text: 'Denied.' }],
  ];
  const doGenerate = async () => ({
    ...{ content: contents.shift(), finishReason: { unified: 'stop', raw: 'stop' }, warnings: [] },
    usage: { inputTokens: { total: 1 }, outputTokens: { total: 1 } },
  });
  const model = new MockLanguageModelV3({ doGenerate });
  const agent = defineAgent({
    identity: 'clerk',
    version: '1',
    owner: 'lead',
    tools: world.usualTools(),
    model,
    instructions: 'Look.',
  });
  await open({
    agent,
    now: '2031-01-01T03:00:00Z',
    source: `${ALLOW_ALL}  - { id: night, decision: deny, when: now.getHours() < 6 }`,
  });
  expect(await run('night', [])).toMatchObject({
    output: 'Denied.',
    steps: [{ status: 'denied', error: { rule: 'night' } }],
  });
});

test('an outside agent sends its calls in', async () => {
  const ping = defineTool({ name: 'ping', effect: 'read', input: z.object({}), run: () => 'pong' });
  await open({ agent: defineOutsideAgent({ identity: 'editor', version: '1', owner: 'lead', tools: [ping] }) });
  expect(await (await palier.asAgent('editor')).call({ tool: 'ping', input: {} })).toMatchObject({ output: 'pong' });
});

test('closing does not wait for a write that hangs', async () => {
  const hung = gate();
  await open({
    agent: world.agent({ useCases: ['default'], tools: [world.tool('move', 'reversible', { timeoutMs: 3_600_000 })] }),
  });
  await palier.grant('clerk', { move: 'auto' });
  world.enter('hung', [call('move')], { 'move.run': hung.pass });
  const running = palier.run({ id: 'hung', agent: 'clerk', objective: 'Work' }).catch(({ message }) => message);
  await hung.reached;
  await palier.close();
  expect(await running).toBe('This test Palier has been closed.');
});
