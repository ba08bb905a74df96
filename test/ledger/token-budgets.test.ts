import { calls, finish, use, useStandIn } from '../models/stand-in.ts';
import { useLedger } from '../support/ledger-rig.ts';
import { statuses } from '../support/rig.ts';
import { createWorld } from '../support/world.ts';

const DAY_MS = 86_400_000;
const standIn = await useStandIn();
const world = createWorld();
const limits = { tokensPerTask: 1000, tokensPerDay: 2000, suspendedMs: 3 * DAY_MS };
const agent = world.agent({
  decide: undefined,
  model: standIn.models.openai,
  instructions: 'Help.',
  useCases: ['shadow'],
  limits,
});
const rig = useLedger(world, { agents: () => [agent] });

async function start(id, script) {
  const asked = standIn.enter(id, script);
  return { ...(await rig.start([], { id, tier: 'shadow' })), asked };
}
const named = (name) => `${name}-${rig.service.ledger.storeId}`;
const detailOf = async (task) => {
  const { suspension } = await task.is('suspended');
  expect(suspension.reason).toBe('token_budget');
  return suspension.detail;
};

test('budgets stop further calls, for a task and for the day, until the day is over', async () => {
  // The day starts now, so that it cannot end in the middle of the test.
  rig.setClock(Math.ceil(rig.now() / DAY_MS) * DAY_MS);
  const first = await start(named('first'), [{ ...calls(use('look'), use('look', { amount: 1 })), usage: [900, 100] }]);
  expect(await detailOf(first)).toContain('1000 of its 1000 tokens');
  expect(statuses(await first.show())).toEqual(['read', 'read']);
  expect((await rig.admin.tasks.resume(first.id)).id).toBe(first.id);
  await detailOf(first);
  expect(first.asked).toHaveLength(1);

  const unreported = await start(named('unreported'), [{ ...finish(), usage: undefined }]);
  await unreported.is('completed');
  const [{ data }] = await unreported.journal('model.answered');
  expect(data.isEstimate).toBe(true);

  const late = await start(named('late'), []);
  expect(await detailOf(late)).toContain(
    `clerk has used ${1000 + data.inputTokens + data.outputTokens} of its 2000 tokens`,
  );
  expect(late.asked).toEqual([]);
  rig.clock.aheadMs += DAY_MS;
  await rig.admin.tasks.resume(late.id);
  expect((await late.ends()).status).toBe('completed');
});
