import { useLedger } from '../support/ledger-rig.ts';
import { refused, statuses, taskHandle } from '../support/rig.ts';
import { allTeamTools, delegate, startTeam, waitForTasks } from '../support/teams.ts';
import { until } from '../support/until.ts';
import { call, createWorld } from '../support/world.ts';

const world = createWorld();
const SUSPENDED_MS = 3_600_000;
const tools = [...world.usualTools(), ...allTeamTools(['clerk', 'patient'])];
const rig = useLedger(world, {
  agents: () => [
    world.agent({ tools, limits: { suspendedMs: SUSPENDED_MS } }),
    world.agent({ tools, identity: 'patient' }),
    world.agent({ tools, identity: 'smart', fallback: 'patient', limits: { suspendedMs: SUSPENDED_MS } }),
  ],
});

const passTime = (ms = SUSPENDED_MS) => {
  rig.clock.aheadMs += ms;
};

/** A parent that waits for a child, whose call waits for an approval. The child's own limits are long. */
async function family(request) {
  const members = { lead: [delegate('a', { agent: 'patient' }), waitForTasks], a: [call('pay')] };
  const { lead, a } = await startTeam(world, rig, members, request);
  await lead.reaches(({ stepCount }) => stepCount === 2);
  return { lead, a, approval: await a.approval() };
}

test("an owner's suspension holds the children through a handover, until the owner lifts it", async () => {
  const { lead, a, approval } = await family();
  await rig.admin.tasks.suspend(lead.id);
  await rig.approve(approval);
  passTime();
  await lead.is('handed_over');
  await a.workflow.signal('wake');
  await until(async () => (await a.journal('signal.ignored')).length > 0);
  expect([(await a.show()).suspension.reason, a.called('pay.run')]).toEqual(['parent_suspended', []]);
  await refused(rig.admin.tasks.resume(a.id), 'wrong_status');
  await refused(rig.starter.tasks.resume(lead.id), 'forbidden');

  await rig.admin.tasks.resume(lead.id);
  expect(statuses(await a.ends())).toEqual(['verified']);
});

test("a question that expires does not take the owner's suspension with it", async () => {
  const task = await rig.start([{ ask: 'Which order?' }, call('move')]);
  await task.is('awaiting_reply');
  passTime(SUSPENDED_MS / 2);
  await rig.admin.tasks.suspend(task.id);
  passTime(SUSPENDED_MS / 2);
  expect(await task.is('handed_over')).toMatchObject({
    handover: { reason: 'question' },
    suspension: { reason: 'requested' },
  });
  for (const verb of ['resume', 'complete']) await refused(rig.starter.tasks[verb](task.id), 'forbidden');
  await refused(rig.starter.tasks.reply(task.id, { message: 'Order 7' }), 'forbidden');

  await rig.admin.tasks.reply(task.id, { message: 'Order 7' });
  expect(statuses(await task.ends())).toEqual(['verified']);
});

test('a starter whose key is revoked after a handover cannot take the task back with a new one', async () => {
  const starter = await rig.person('leaver', ['starter']);
  const task = await rig.start([{ handOver: 'Over to you' }], { by: starter });
  await task.is('handed_over');
  await rig.admin.keys.revoke(starter.keyId);
  await refused((await rig.person('leaver', ['starter'])).tasks.reply(task.id, { message: 'Go on' }), 'forbidden');
  await rig.admin.tasks.reply(task.id, { message: 'Go on' });
  expect((await task.ends()).status).toBe('completed');
});

test('a child that was held with its parent is woken when that goes to its fallback', async () => {
  const { a, approval } = await family({ agent: 'smart' });
  await rig.admin.agents.suspend('smart');
  await rig.approve(approval);
  await a.is('suspended');
  passTime();
  expect(statuses(await a.ends())).toEqual(['verified']);
  await rig.admin.agents.reinstate('smart');
});

describe("a child's draft that is being applied", () => {
  async function drafted() {
    const members = { lead: [delegate('a', { agent: 'patient' }), waitForTasks, { ask: 'More?' }], a: [call('move')] };
    const { lead, a } = await startTeam(world, rig, members, { useCase: 'draft' });
    await lead.is('awaiting_reply');
    const { operationId } = (await a.show()).steps[0];
    const id = `apply:${operationId}`;
    const applier = taskHandle(rig, id, world.enter(id, [], {}));
    return {
      lead,
      applier,
      apply: () => rig.approver.reviews.submit(operationId, { verdict: 'correct', apply: true }),
    };
  }

  test.each([
    ['resumed', (lead) => rig.admin.tasks.resume(lead.id), 'completed'],
    ['cancelled', (lead) => rig.admin.tasks.cancel(lead.id), 'cancelled'],
  ])('waits for a suspended ancestor, and is woken when that is %s', async (_how, act, status) => {
    const { lead, applier, apply } = await drafted();
    await rig.admin.tasks.suspend(lead.id);
    await apply();
    await until(async () => (await applier.workflow.describe()) && (await applier.show()).suspension);
    expect(applier.called('move.run')).toEqual([]);
    await act(lead);
    expect((await applier.ends()).status).toBe(status);
  });

  test("is woken when an ancestor's agent is reinstated", async () => {
    const { applier, apply } = await drafted();
    await rig.admin.agents.suspend('clerk');
    await apply();
    await applier.is('suspended');
    await rig.admin.agents.reinstate('clerk');
    expect(statuses(await applier.ends())).toEqual(['verified']);
  });
});
