import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { createWorker } from '../../index.ts';
import { registerConfig } from '../../worker/register.ts';
import { freshDatabase } from '../support/databases.ts';
import { useLedger } from '../support/ledger-rig.ts';
import { refused, statuses } from '../support/rig.ts';
import { call, createWorld } from '../support/world.ts';

const world = createWorld();
const rig = useLedger(world);

const register = (config, options) => registerConfig(rig.service.ledger, config, rig.settings.log, options);

describe('outside development', () => {
  const ledgerClerk = (fields = {}, tool = {}) => ({
    environment: 'production',
    agents: [
      world.agent({
        identity: 'books',
        useCases: ['default'],
        tools: [world.tool('post', 'reversible', tool)],
        ...fields,
      }),
    ],
  });
  beforeAll(() => register(ledgerClerk()));

  test.each([
    [{ instructions: 'Be bold' }, {}],
    [{}, { category: 'other' }],
    [{}, { input: z.object({}) }],
    [{}, { effect: 'draft' }],
  ])('a known version that has changed fails the start (%j %j)', async (fields, tool) => {
    await refused(createWorker({ ...rig.settings, config: ledgerClerk(fields, tool) }), 'fingerprint_changed');
    await refused(register({ ...ledgerClerk(fields, tool), environment: 'development' }), 'fingerprint_changed');
  });

  test('what is not part of the fingerprint may change', async () => {
    await register(ledgerClerk({ owner: 'cfo' }, { timeoutMs: 5 }));
    expect((await rig.admin.agents.list()).items.at(-1)).toMatchObject({
      agent: 'books@1',
      owner: 'cfo',
      active: true,
    });
  });

  test('an override reaches approval at most', async () => {
    const grant = (tier) => rig.admin.grants.add({ agent: 'books', category: 'post', tier, override: 'Pilot' });
    await refused(grant('auto'), 'evidence_required');
    expect((await grant('approval')).tier).toBe('approval');
  });
});

test("a config's policy replaces the active one only when asked to, and a faulty one fails the start", async () => {
  const { dir, remove } = await freshDatabase('sqlite');
  const policy = join(dir, 'policy.yaml');
  writeFileSync(policy, '\uFEFFrules: []\r\n');
  await register({ ...rig.config, policy });
  expect((await rig.admin.policy.show()).source).toContain('all');
  await register({ ...rig.config, policy }, { replacePolicy: true });
  expect((await rig.admin.policy.show()).source).toBe('rules: []\r\n');

  writeFileSync(policy, 'rules: [');
  await refused(register({ ...rig.config, policy }), 'invalid_policy');
  remove();
});

test('in development a changed version starts again in shadow, and its open tasks stop', async () => {
  const open = await rig.start([call('move'), call('pay')]);
  const approval = await open.approval();
  await rig.stopWorker();
  await rig.startWorker({ ...rig.config, agents: [world.agent({ instructions: 'Be bold' })] });

  expect(statuses(await (await rig.start([call('move')])).ends())).toEqual(['shadowed']);
  await rig.approve(approval);
  expect((await open.is('suspended')).suspension.reason).toBe('version_gone');
  await rig.admin.tasks.cancel(open.id);
  expect(statuses(await open.ends())).toEqual(['compensated', 'failed']);

  await rig.stopWorker();
  await rig.startWorker();
  expect(statuses(await (await rig.start([call('move')])).ends())).toEqual(['shadowed']);
});

test('an activation says which tiers fall, and the owner of any version can stop them all, but start only their own', async () => {
  const versionOf = (version, owner) => world.agent({ identity: 'desk', useCases: ['default'], version, owner });
  await register({ environment: 'development', agents: [versionOf('1', 'first'), versionOf('2', 'second')] });
  const grant = (agent, category, tier) => rig.admin.grants.add({ agent, category, tier, override: 'Pilot' });
  await Promise.all([
    grant('desk@1', 'move', 'auto'),
    grant('desk@1', 'pay', 'approval'),
    grant('desk@2', 'pay', 'approval'),
  ]);
  expect((await rig.admin.agents.activate('desk@2')).lowered).toEqual([
    { useCase: 'default', category: 'move', from: 'auto', to: 'shadow' },
  ]);

  const first = await rig.person('first', ['owner']);
  for (const name of ['desk@2', 'desk']) {
    expect((await first.agents.suspend(name)).items.at(-1).suspended.by).toBe('first');
    await refused(first.agents.reinstate(name), 'forbidden');
  }
  await refused(first.agents.suspend('clerk'), 'forbidden');
});
