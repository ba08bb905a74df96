import { useLedger } from '../support/ledger-rig.ts';
import { statuses } from '../support/rig.ts';
import { call, createWorld } from '../support/world.ts';

const world = createWorld();
const rig = useLedger(world, {
  agents: () => [world.agent({ useCases: ['shadow', 'draft', 'approval', 'auto', 'bounded'] })],
});

describe('the table of tiers', () => {
  test.each([
    ['shadow', 'note', 'shadowed', []],
    ['shadow', 'move', 'shadowed', []],
    ['shadow', 'pay', 'shadowed', []],
    ['draft', 'move', 'drafted', ['preview']],
    ['draft', 'pay', 'drafted', ['preview']],
  ])('at %s, %s is %s, and its task ends shadowed', async (tier, tool, status, ran) => {
    const task = await rig.start([call(tool)], { tier });
    const ended = await task.ends();
    expect(ended).toMatchObject({ status: 'shadowed', steps: [{ status, tier, error: { code: 'not_run' } }] });
    expect(task.calls.map(({ name }) => name)).toEqual(['facts', ...ran].map((hook) => `${tool}.${hook}`));
    expect(task.seen.at(-1).steps[0].error.message).toContain('recorded and not run');
  });

  test.each([
    ['draft', 'note', 'executed'],
    ['approval', 'note', 'executed'],
    ['auto', 'note', 'executed'],
    ['auto', 'move', 'verified'],
  ])('at %s, %s runs alone', async (tier, tool, status) => {
    const task = await rig.start([call(tool)], { tier });
    expect(await task.ends()).toMatchObject({ status: 'completed', steps: [{ status, output: { id: 'made' } }] });
    expect(task.called(`${tool}.run`)).toHaveLength(1);
  });

  test.each([
    ['approval', 'move'],
    ['approval', 'pay'],
    ['auto', 'pay'],
  ])('at %s, %s runs once a person approves', async (tier, tool) => {
    const task = await rig.start([call(tool)], { tier });
    const approval = await task.approval();
    expect(await task.show()).toMatchObject({ status: 'awaiting_approval', state: 'confirm' });
    expect(task.called(`${tool}.run`)).toHaveLength(0);

    await rig.approve(approval);
    expect(await task.ends()).toMatchObject({ status: 'completed', state: 'observe', steps: [{ status: 'verified' }] });
    expect(task.calls.map(({ name }) => name.split('.')[1])).toEqual(['facts', 'preview', 'facts', 'run', 'verify']);
  });

  test('a read needs only the policy', async () => {
    const task = await rig.start([call('look')], { tier: 'shadow' });
    expect(await task.ends()).toMatchObject({ status: 'completed', steps: [{ status: 'read' }], output: 'finished' });
  });
});

describe('a grant', () => {
  const grant = (fields) =>
    rig.admin.grants.add({ agent: 'clerk@1', useCase: 'bounded', category: 'move', override: 'test', ...fields });

  test('at auto runs up to its bound and asks beyond it', async () => {
    await grant({ tier: 'auto', maxAmount: 100 });
    const task = await rig.start([call('move', { amount: 100 }), call('move', { amount: 100.01 })], {
      tier: 'bounded',
    });
    expect(await task.approval()).toMatchObject({ amount: 100.01, why: expect.stringContaining('bound of 100') });
    expect(statuses(await task.show())).toEqual(['verified', 'awaiting_approval']);
  });

  test('at approval denies beyond its bound', async () => {
    await grant({ tier: 'approval', maxAmount: 100 });
    const task = await rig.start([call('move', { amount: 101 })], { tier: 'bounded' });
    expect((await task.ends()).steps).toMatchObject([{ status: 'denied', error: { code: 'grant_exceeded' } }]);
  });

  test('that has expired is no grant', async () => {
    const { id } = await grant({ tier: 'auto', expiresAt: new Date(rig.now() + 3_600_000).toISOString() });
    rig.clock.aheadMs = 3_601_000;
    const task = await rig.start([call('move')], { tier: 'bounded' });
    expect(statuses(await task.ends())).toEqual(['shadowed']);
    expect((await rig.admin.grants.list({ status: 'expired' })).items).toMatchObject([{ id, status: 'expired' }]);
    rig.clock.aheadMs = 0;
  });
});

test('a rule can ask for approval where the tier would not, even of a draft', async () => {
  await rig.usePolicy('rules:\n  - { id: ask, decision: require_approval }');
  const task = await rig.start([call('note'), call('look')]);
  const approval = await task.approval();
  expect(approval.rules).toEqual(['ask']);
  await rig.approve(approval);
  expect((await task.ends()).steps).toMatchObject([
    { status: 'executed' },
    { status: 'denied', error: { rule: 'ask' } },
  ]);
});

test.each(['note', 'move'])('a second identical %s needs approval at auto', async (tool) => {
  const task = await rig.start([call(tool, { amount: 5, ref: 'a' }), call(tool, { ref: 'a', amount: 5 })]);
  expect((await task.approval()).why).toContain('already made');
  expect(task.called(`${tool}.run`)).toHaveLength(1);
});
