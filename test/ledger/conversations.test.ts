import { z } from 'zod';
import { defineWorkflowAgent } from '../../index.ts';
import { useLedger } from '../support/ledger-rig.ts';
import { ALLOW_ALL, refused, statuses, taskHandle } from '../support/rig.ts';
import { allTeamTools, bySteps, delegate, waitForTasks } from '../support/teams.ts';
import { gate, until } from '../support/until.ts';
import { call, createWorld, TIERS } from '../support/world.ts';

const world = createWorld();
const tools = [...world.usualTools(), ...allTeamTools(['clerk', 'typed'])];
const Order = z.object({ orderId: z.string().refine((id) => id !== 'void', 'is void'), count: z.int().default(1) });
const rig = useLedger(world, {
  agents: () => [
    world.agent({ tools }),
    world.agent({ identity: 'typed', input: Order }),
    world.agent({
      identity: 'lenient',
      input: z.object({
        id: z.string().regex(/^ord-\d+$/i),
        count: z.coerce.number(),
        mail: z.string().trim().pipe(z.email()),
        to: z.string().trim().email(),
        tags: z.preprocess((tag) => [tag], z.array(z.string())),
      }),
    }),
    world.agent({ identity: 'easy', input: Order.optional() }),
    defineWorkflowAgent({ identity: 'flow', version: '1', owner: 'lead', useCases: TIERS, tools: world.usualTools() }),
  ],
});
const WAIT = 'Wait, do not refund';
const write = ({ id }, message = WAIT) => rig.starter.tasks.reply(id, { message });
const shown = [{ from: 'requester', message: WAIT }];

describe('a message that nobody asked for', () => {
  test('is shown on a pending approval, voids what was seen without it, and reaches the agent', async () => {
    await rig.usePolicy(`${ALLOW_ALL}categories:\n  pay: { approval: { approvers: 2 } }`);
    const task = await rig.start(bySteps(call('pay', { pin: 'pin-88231' })));
    const before = await task.approval();
    const second = await rig.person('second', ['approver']);
    await rig.approve(before);
    expect((await write(task, `${WAIT} pin-88231`)).status).toBe('awaiting_approval');
    await refused(rig.approve(before, {}, second), 'stale_digest');

    const after = await task.approval();
    expect(after).toMatchObject({
      id: before.id,
      approvers: [],
      messages: [{ message: expect.stringContaining(WAIT) }],
    });
    expect(JSON.stringify(after)).not.toContain('88231');
    expect((await task.journal('approval.renewed'))[0].data.voided).toEqual(['approver']);
    await rig.approve(after, { input: { amount: 3 } });
    const edited = await task.approval(after);
    expect([edited.messages.length, edited.approvers]).toEqual([1, ['approver']]);
    await rig.approve(edited, {}, second);
    expect(statuses(await task.ends())).toEqual(['edited', 'verified']);
    expect(task.seen.at(-1).messages).toMatchObject([{ from: 'requester' }]);
  });

  test.each([
    ['approved', 'pay'],
    ['allowed by its grant', 'move'],
  ])('stops a write that is %s and not yet sent, until an approver has seen both', async (_how, tool) => {
    const claiming = gate();
    const facts = async (_input, _context, nth) => void (nth === 2 && (await claiming.pass()));
    const task = await rig.start(bySteps(call(tool)), { hooks: { [`${tool}.facts`]: facts } });
    if (tool === 'pay') await rig.approve(await task.approval());
    await claiming.reached;
    await write(task);
    claiming.open();
    const approval = await task.approval();
    expect([approval.messages, task.called(`${tool}.run`)]).toMatchObject([shown, []]);
    await rig.approve(approval);
    expect(statuses(await task.ends())).toEqual(['verified']);
  });

  test('voids a decision that is being made, and holds up no write that was chosen after it', async () => {
    const thinking = gate();
    const task = await rig.start(async ({ messages, steps }) => {
      if (messages.length === 0) await thinking.pass();
      return steps.length > 0 ? { done: 'ok' } : call('move', { amount: messages.length });
    });
    await thinking.reached;
    await write(task);
    thinking.open();
    expect((await task.ends()).steps).toMatchObject([{ status: 'verified', input: { amount: 1 } }]);
    await refused(write(task), 'task_closed');
  });

  test('is also a reply that lifts a suspension, for the write or the children that this held', async () => {
    const task = await rig.start(bySteps(call('pay')));
    const approval = await task.approval();
    await rig.starter.tasks.suspend(task.id);
    await rig.approve(approval);
    await write(task);
    expect([(await task.approval(approval)).messages, task.called('pay.run')]).toMatchObject([shown, []]);

    const child = taskHandle(rig, 'held/a', world.enter('held/a', bySteps(call('pay')), {}));
    const parent = await rig.start(bySteps(delegate('a'), waitForTasks), { id: 'held' });
    await child.approval();
    await rig.starter.tasks.suspend(parent.id);
    await write(parent);
    expect((await child.approval()).messages).toMatchObject(shown);
  });

  test('to a parent reaches the approvers of the children that it had, and of no later one', async () => {
    const [early, late] = ['early', 'late'].map((name) => {
      const script = name === 'early' ? bySteps(call('pay'), call('move')) : bySteps(call('move', { amount: 2 }));
      return taskHandle(rig, `boss/${name}`, world.enter(`boss/${name}`, script, {}));
    });
    const boss = await rig.start(bySteps(delegate('early'), waitForTasks, delegate('late'), waitForTasks), {
      id: 'boss',
    });
    const before = await early.approval();
    await boss.reaches(({ steps }) => steps.length === 2);
    await write(boss);
    await refused(rig.approve(before), 'stale_digest');
    expect(statuses(await late.ends())).toEqual(['verified']);
    await rig.approve(await early.approval());
    const next = await early.approval(before);
    expect(next).toMatchObject({ tool: 'move', messages: shown });
    await rig.approve(next);
    expect((await boss.ends()).status).toBe('completed');
  });

  test("takes a reviewer's vote from a draft that was made before it", async () => {
    const thinking = gate();
    const decide = ({ steps }) => (steps.length === 0 ? call('pay') : thinking.pass().then(() => ({ done: 'ok' })));
    const task = await rig.start(decide, { tier: 'draft' });
    await thinking.reached;
    await write(task);
    thinking.open();
    const [{ operationId }] = (await task.ends()).steps;
    const applied = taskHandle(rig, `apply:${operationId}`, world.enter(`apply:${operationId}`, [], {}));
    await rig.approver.reviews.submit(operationId, { verdict: 'correct', apply: true });
    expect(await applied.approval()).toMatchObject({ approvers: [], messages: shown });
  });

  test("reaches the approver of a workflow's call, and is refused once nobody could read it", async () => {
    const sending = gate();
    const task = taskHandle(rig, 'single', world.enter('single', [], { 'pay.run': sending.pass }));
    await rig.starter.calls.start({ id: 'single', agent: 'flow', useCase: 'auto', tool: 'pay', input: {} });
    await task.approval();
    await write(task);
    await rig.approve(
      await until(async () =>
        (await rig.admin.approvals.list({ taskId: 'single' })).items.find(({ messages }) => messages),
      ),
    );
    await sending.reached;
    await refused(write(task), 'wrong_status');
    sending.open();
    expect((await task.ends()).status).toBe('completed');
  });
});

test("decide's state lasts through decisions and workers, is shown nowhere, and stays with its agent", async () => {
  const task = await rig.start(({ steps, messages, state }) => {
    if (steps.length === 0) return { ...call('look'), state: { note: 'kept-3391' } };
    if (messages.length === 0) return { ask: 'More?' };
    return { ask: `And ${state.note.length}?` };
  });
  await task.is('awaiting_reply');
  await rig.stopWorker();
  await rig.startWorker();
  for (const count of [3, 4]) {
    await write(task);
    await task.reaches(({ status }) => status === 'awaiting_reply' && task.seen.length === count);
  }
  expect([task.seen[0].state, task.seen[1].state]).toEqual([undefined, { note: 'kept-3391' }]);
  expect(JSON.stringify([await task.show(), await task.journal()])).not.toContain('3391');
  world.enter(task.id, ({ state = 'none' }) => ({ done: state }), {});
  await rig.admin.tasks.relaunch(task.id, { agent: 'easy' });
  expect((await task.ends()).output).toBe('none');

  const large = await rig.start([{ ...call('look'), state: 'x'.repeat(70_000) }]);
  expect(await large.ends()).toMatchObject({ steps: [], error: { message: expect.stringMatching(/state is over/) } });
});

describe("an agent's input", () => {
  const start = (input, agent = 'typed') =>
    rig.start(({ input: given = 'nothing' }) => ({ done: given }), { agent, input });

  test('is checked at the start, and parsed for decide', async () => {
    await expect(start({ ordrId: '1' })).rejects.toMatchObject({
      code: 'invalid_request',
      message: expect.stringMatching(/typed@1.*orderId/),
    });
    await refused(start(undefined), 'invalid_request');
    await refused(
      rig.starter.plans.run({
        tasks: [{ id: 'a', agent: 'typed', useCase: 'auto', objective: 'Go', input: { orderId: 1 } }],
      }),
      'invalid_request',
    );
    expect((await (await start({ orderId: '1' })).ends()).output).toEqual({ orderId: '1', count: 1 });
    expect((await (await start(undefined, 'easy')).ends()).output).toBe('nothing');
    expect((await (await start({ orderId: 'void' })).ends()).error).toMatchObject({
      code: 'invalid_input',
      message: expect.stringMatching(/is void/),
    });
  });

  test('is not refused for what zod would mend', async () => {
    const task = await start({ id: 'ORD-1', count: '5', mail: ' a@b.co ', to: ' a@b.co ', tags: 'x' }, 'lenient');
    expect((await task.ends()).output).toEqual({ id: 'ORD-1', count: 5, mail: 'a@b.co', to: 'a@b.co', tags: ['x'] });
  });

  test('fails a delegation that does not fit, and sends a task that changed hands to a person', async () => {
    const task = await rig.start(
      bySteps(call('delegate', { agent: 'typed', objective: 'Go' }), call('move'), { ask: 'Now?' }),
    );
    expect((await task.is('awaiting_reply')).steps[0].error).toMatchObject({ code: 'invalid_input' });
    await rig.admin.tasks.relaunch(task.id, { agent: 'typed' });
    expect((await task.is('handed_over')).handover.summary).toMatch(/does not fit typed@1/);
    expect(task.called('move.undo')).toEqual([]);
  });
});
