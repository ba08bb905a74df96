import { z } from 'zod';
import { suspendTask } from '../../ledger/tasks/controls.ts';
import { changeTask } from '../../ledger/tasks/transaction.ts';
import { ALLOW_ALL, statuses, useRig } from '../support/rig.ts';
import { gate, until } from '../support/until.ts';
import { call, createWorld } from '../support/world.ts';

// A call whose tool has no facts is judged in the transaction that stores its decision.

const world = createWorld();
const bare = { facts: undefined };
let parsing = async () => {};
const slowInput = z.object({}).refine(async () => (await parsing()) ?? true);
const tools = [
  world.tool('look', 'read', { quick: true }),
  world.tool('glance', 'read', { quick: true, ...bare }),
  world.tool('ponder', 'read', { quick: true, ...bare, input: slowInput, resource: undefined, amount: undefined }),
  world.tool('move', 'reversible'),
  world.tool('nudge', 'reversible', bare),
];
const rig = useRig(world, { agents: () => [world.agent({ tools })] });

const story = async (task) => (await task.journal()).map(({ type, actor }) => `${type} by ${actor}`);
const stepCommits = async ({ id }) =>
  (await rig.db.selectFrom('tasks').select('revision').where('id', '=', id).executeTakeFirstOrThrow()).revision;

test.each([
  ['a read', 'look', 'glance', 'auto', 'read'],
  ['a write', 'move', 'nudge', 'auto', 'executed'],
  ['a write in shadow', 'move', 'nudge', 'shadow', 'shadowed'],
])('%s leaves the same journal as one with facts, in one commit less', async (_name, usual, early, tier, status) => {
  const [slow, quick] = [await rig.start([call(usual)], { tier }), await rig.start([call(early)], { tier })];
  expect([statuses(await slow.ends()), statuses(await quick.ends())]).toEqual([[status], [status]]);
  expect(await story(quick)).toEqual(await story(slow));
  expect(await stepCommits(quick)).toBe((await stepCommits(slow)) - 1);
});

test('the decision and its verdict have committed before the tool runs', async () => {
  const running = gate();
  const task = await rig.start([call('glance')], { hooks: { 'glance.run': running.pass } });
  await running.reached;
  expect((await task.journal()).map(({ type }) => type)).toEqual(['task.started', 'step.proposed', 'step.judged']);
  running.open('seen');
  expect((await task.ends()).steps).toMatchObject([{ status: 'read', output: 'seen' }]);
});

test('the policy, a cap, the schema and the tier each stop such a call', async () => {
  await rig.usePolicy(`${ALLOW_ALL}  - { id: no-secrets, decision: deny, when: "resource.startsWith('secrets/')" }
caps: [{ id: once, tools: [glance], per: resource, calls: 1 }]`);
  const inputs = [{ ref: 'secrets/1' }, { amount: 'ten' }, { ref: 'a/../b' }, { ref: 'capped' }, { ref: 'capped' }];
  const task = await rig.start([...inputs.map((input) => call('glance', input)), call('nudge')], { tier: 'approval' });
  const { steps } = await task.is('awaiting_approval');
  expect(steps.map(({ error, status }) => error?.code ?? status)).toEqual([
    'policy_denied',
    'invalid_input',
    'invalid_resource',
    'read',
    'cap_exceeded',
    'awaiting_approval',
  ]);
  expect(task.calls.map(({ name }) => name)).toEqual(['glance.run']);
});

test('a suspension that comes during the decision stops the call', async () => {
  const deciding = gate();
  const task = await rig.start(async ({ steps }) => {
    await deciding.pass();
    return steps.length === 0 ? call('glance') : { done: 'seen' };
  });
  await deciding.reached;
  // With no signal, only the transaction that stores the decision can notice.
  await changeTask({ ...rig.service.ledger, announce: async () => {} }, task.id, (change) =>
    suspendTask(change, 'Stop'),
  );
  deciding.open();
  await until(async () => !(await task.workflow.describe()).raw.pendingActivities?.length);
  expect([task.calls, (await task.show()).steps]).toEqual([[], []]);
  await rig.admin.tasks.resume(task.id, { reason: 'Go on' });
  expect(statuses(await task.ends())).toEqual(['read']);
});

test('the same write again needs approval, and a secret in it stays masked', async () => {
  const task = await rig.start([call('nudge', { pin: '4711-secret' }), call('nudge', { pin: '4711-secret' })]);
  const shown = await task.is('awaiting_approval');
  expect(statuses(shown)).toEqual(['executed', 'awaiting_approval']);
  expect(JSON.stringify([shown, await task.journal()])).not.toContain('4711-secret');
});

test('a schema that waits does not hold up its decision, and from then on runs only for a stored call', async () => {
  const held = gate();
  let parses = 0;
  parsing = async () => {
    parses += 1;
    await held.pass();
  };
  const task = await rig.start([call('ponder')]);
  await task.reaches(({ steps }) => steps[0]?.status === 'proposed');
  held.open();
  expect([statuses(await task.ends()), task.seen.length, parses]).toEqual([['read'], 2, 2]);
  await (await rig.start([call('ponder')])).ends();
  expect(parses).toBe(3);
});
