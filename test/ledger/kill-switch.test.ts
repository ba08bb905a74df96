import { buildApi } from '../../domain/routes.ts';
import { useLedger } from '../support/ledger-rig.ts';
import { refused, statuses } from '../support/rig.ts';
import { gate, until } from '../support/until.ts';
import { call, createWorld } from '../support/world.ts';

const world = createWorld();
const tools = () => [
  ...world.usualTools(),
  world.tool('settled', 'reversible', { lookup: true, settleMs: 0, timeoutMs: 2000 }),
  world.tool('keyed', 'reversible', { idempotent: { windowMs: 3_600_000 }, lookup: true }),
];
const rig = useLedger(world, { agents: () => [world.agent({ tools: tools() }), world.agent({ version: '2' })] });

/** A task whose approved call is about to be claimed. */
async function atTheClaim(options = {}, approver = rig.approver) {
  const rereading = gate();
  const hooks = { 'pay.facts': async (_input, _context, nth) => void (nth === 2 && (await rereading.pass())) };
  const task = await rig.start([call('pay')], { hooks, ...options });
  const approval = await task.approval();
  await rig.approve(approval, {}, approver);
  await rereading.reached;
  return { task, approval, goOn: rereading.open };
}

const hasHeardAll = (task) =>
  until(async () =>
    (await rig.db.selectFrom('bells').selectAll().where('taskId', '=', task.id).execute()).every(
      (bell) => bell.heardAt || bell.signal === 'start',
    ),
  );

describe('agent suspend', () => {
  afterEach(async () => {
    for (const name of ['clerk', 'clerk@1']) await rig.admin.agents.reinstate(name).catch(() => {});
  });

  test.each(['clerk', 'clerk@1'])('%s stops an approved call, and reinstate lets it run', async (name) => {
    const { task, goOn } = await atTheClaim();
    await rig.admin.agents.suspend(name, { reason: 'Odd refunds' });
    goOn();
    await hasHeardAll(task);
    expect((await task.show()).suspension).toMatchObject({
      reason: 'agent_suspended',
      detail: expect.stringContaining('Odd refunds'),
    });
    expect(task.called('pay.run')).toEqual([]);
    await refused(rig.admin.tasks.resume(task.id), 'agent_suspended');

    await rig.admin.agents.reinstate(name);
    expect(statuses(await task.ends())).toEqual(['verified']);
  });

  test('of one version holds its new tasks, and leaves the others', async () => {
    await rig.admin.agents.suspend('clerk@1');
    const held = await rig.start([call('look')]);
    expect(statuses(await (await rig.start([call('move')], { agent: 'clerk@2' })).ends())).toEqual(['verified']);
    expect((await held.show()).status).toBe('suspended');
    expect([held.seen, held.calls]).toEqual([[], []]);
    await refused(rig.admin.agents.reinstate('clerk'), 'wrong_status');
  });

  test('lets verification and undos pass', async () => {
    const task = await rig.start([call('move')], {
      hooks: { 'move.run': () => rig.admin.agents.suspend('clerk').then(() => 'done') },
    });
    expect((await task.reaches(({ steps }) => steps[0]?.status === 'verified')).status).toBe('suspended');
    await rig.admin.tasks.cancel(task.id);
    expect(statuses(await task.ends())).toEqual(['compensated']);
  });

  test('lets lookups pass, and puts a resend off', async () => {
    const run = async (_input, _context, nth) => {
      if (nth > 1) return 'done';
      await rig.admin.agents.suspend('clerk');
      throw new Error('socket hang up');
    };
    const task = await rig.start([call('keyed')], { hooks: { 'keyed.run': run } });
    await until(() => task.called('keyed.lookup').length >= 2);
    expect(task.called('keyed.run')).toHaveLength(1);
    await rig.admin.agents.reinstate('clerk');
    expect(statuses(await task.ends())).toEqual(['executed']);
  });

  test("holds for the agent's write after its task has gone to another", async () => {
    const run = async (_input, { task }) => {
      await rig.admin.agents.suspend('clerk@1');
      await rig.admin.tasks.relaunch(task.id, { agent: 'clerk@2' });
      throw new Error('socket hang up');
    };
    const task = await rig.start([call('settled')], { hooks: { 'settled.run': run } });
    expect((await task.ends()).steps).toMatchObject([{ status: 'failed', error: { code: 'reassigned' } }]);
    expect(task.called('settled.run')).toHaveLength(1);
  });

  test('has no attempt claimed after it, under load', async () => {
    const script = ({ steps }) => call('move', { amount: steps.length });
    const tasks = await Promise.all(Array.from({ length: 8 }, () => rig.start(script)));
    await until(() => tasks.every((task) => task.called('move.run').length >= 1));
    await rig.admin.agents.suspend('clerk');
    const claims = async () => (await Promise.all(tasks.map((task) => task.journal('attempt.claimed')))).flat();
    const before = await claims();
    for (const task of tasks) await hasHeardAll(task);
    expect(await claims()).toEqual(before);
    const suspendedAt = (await rig.admin.journal.show({ type: 'agent.suspended' })).items.at(-1).position;
    expect(Math.max(...before.map(({ position }) => position))).toBeLessThan(suspendedAt);
    for (const task of tasks) await rig.admin.tasks.cancel(task.id, { keep: true });
  });
});

test('grant revoke stops an approved call', async () => {
  const { task, goOn } = await atTheClaim({ tier: 'approval' });
  const { items } = await rig.admin.grants.list({ agent: 'clerk@1', status: 'active' });
  await rig.admin.grants.revoke(items.find(({ useCase, category }) => useCase === 'approval' && category === 'pay').id);
  goOn();
  expect(await task.ends()).toMatchObject({ status: 'shadowed', steps: [{ status: 'shadowed' }] });
  expect(task.called('pay.run')).toEqual([]);
});

describe('key revoke', () => {
  test('voids the votes cast with the key', async () => {
    const thief = await rig.person('thief', ['approver']);
    const { task, approval, goOn } = await atTheClaim({}, thief);
    await rig.admin.keys.revoke(thief.keyId);
    goOn();
    expect((await task.approval(approval)).approvers).toEqual([]);
    expect(task.called('pay.run')).toEqual([]);
    await refused(thief.approvals.list(), 'unauthenticated');
  });

  test('holds the tasks started with the key, until an owner resumes them', async () => {
    const by = await rig.person('robot', ['starter']);
    const { task, goOn } = await atTheClaim({ by });
    await rig.admin.keys.revoke(by.keyId);
    goOn();
    await hasHeardAll(task);
    expect((await task.show()).suspension.reason).toBe('key_revoked');
    expect(task.called('pay.run')).toEqual([]);
    await rig.admin.tasks.resume(task.id);
    expect(statuses(await task.ends())).toEqual(['verified']);
  });

  test('stops a request that was authenticated just before', async () => {
    const { key, keyId } = await rig.person('thief', ['admin']);
    const caller = await rig.service.authenticate(key);
    const late = buildApi((route, id, request) => rig.service.answer({ caller, route, id, request }));
    const task = await rig.start([{ ask: 'Well?' }]);
    await rig.admin.keys.revoke(keyId);
    await refused(late.keys.create({ subject: 'thief', roles: ['admin'] }), 'unauthenticated');
    await refused(late.tasks.cancel(task.id), 'unauthenticated');
  });

  test('with keep leaves them standing', async () => {
    const by = await rig.person('robot', ['starter']);
    const { task, goOn } = await atTheClaim({ by });
    await rig.admin.keys.revoke(by.keyId, { keep: true });
    goOn();
    expect(statuses(await task.ends())).toEqual(['verified']);
  });
});

test('revoking a grant that has been replaced is refused, and names the one in force', async () => {
  const terms = { agent: 'clerk', useCase: 'shadow', category: 'move', override: 'For a test' };
  const replaced = await rig.admin.grants.add({ ...terms, tier: 'approval' });
  const current = await rig.admin.grants.add({ ...terms, tier: 'auto' });
  await expect(rig.admin.grants.revoke(replaced.id)).rejects.toMatchObject({
    code: 'wrong_status',
    message: expect.stringContaining(current.id),
  });
  for (const { id } of [current, current, replaced]) expect((await rig.admin.grants.revoke(id)).status).toBe('revoked');
});
