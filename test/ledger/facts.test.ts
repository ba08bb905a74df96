import { useLedger } from '../support/ledger-rig.ts';
import { ALLOW_ALL, statuses } from '../support/rig.ts';
import { allTeamTools, delegate, startTeam, waitForTasks } from '../support/teams.ts';
import { call, createWorld } from '../support/world.ts';

const world = createWorld();
const byFacts = {
  resource: (_input, facts) => `customers/${facts.status}`,
  amount: (_input, facts) => facts.status.length,
};
const rig = useLedger(world, {
  agents: () => [
    world.agent({
      tools: [
        ...world.usualTools(),
        world.tool('derived', 'reversible', byFacts),
        world.tool('compared', 'reversible', { amount: (_input, facts) => (facts === 'gold' ? 0 : 500) }),
        world.tool('defaulted', 'reversible', { amount: (_input, facts = {}) => facts.status.length }),
        ...allTeamTools(['clerk']),
      ],
    }),
  ],
});

const denying = (when) => `${ALLOW_ALL}  - { id: no, decision: deny, when: "${when}" }`;

test.each([
  ['no rule', 'rules: []', call('move'), 'no_matching_rule'],
  ['a rule on the tool', denying("tool == 'look'"), call('look'), 'policy_denied'],
  ['its resource', denying("resource.startsWith('orders/') || facts.blocked"), call('move'), 'policy_denied'],
  [
    'its amount',
    'rules: [{ id: small, decision: allow, when: "facts.isOpen && amount < 5" }]',
    call('pay'),
    'no_matching_rule',
  ],
  ['a resource that leads elsewhere', ALLOW_ALL, call('look', { ref: 'orders/../keys' }), 'invalid_resource'],
])('the facts are not read of a call that is denied by %s', async (_why, policy, decision, code) => {
  await rig.usePolicy(policy);
  const task = await rig.start([decision]);
  expect((await task.ends()).steps).toMatchObject([{ status: 'denied', error: { code } }]);
  expect(task.calls).toEqual([]);
});

test.each([
  [denying('!has(facts.status)'), 'move'],
  [`${denying('true')}\n  - { id: open, decision: allow, priority: 2, when: "facts.status == 'open'" }`, 'move'],
  [denying("resource != 'customers/open' || amount != 4"), 'derived'],
  [denying('amount != 4'), 'defaulted'],
  [denying('amount > 100'), 'compared'],
])('they are read where they could save the call: %s', async (policy, tool) => {
  await rig.usePolicy(policy);
  const task = await rig.start([call(tool)], { hooks: { 'compared.facts': () => 'gold' } });
  await task.ends();
  expect(task.called(`${tool}.run`)).toHaveLength(1);
});

test("nor are they read for a child whose ancestor's rules deny it, or again for a call that is denied by now", async () => {
  await rig.usePolicy(denying("tool == 'move' && task.input == 'top'"));
  const { a } = await startTeam(
    world,
    rig,
    { lead: [delegate('a'), waitForTasks], a: [call('move')] },
    { input: 'top' },
  );
  expect([statuses(await a.ends()), a.calls]).toEqual([['denied'], []]);

  await rig.usePolicy(ALLOW_ALL);
  const task = await rig.start([call('pay')]);
  const approval = await task.approval();
  await rig.usePolicy('rules: []');
  await rig.approve(approval);
  expect([statuses(await task.ends()), task.called('pay.facts').length]).toEqual([['denied'], 1]);
  expect((await task.journal('step.judged')).at(-1).data).toMatchObject({ decision: 'deny', withoutFacts: true });
});
