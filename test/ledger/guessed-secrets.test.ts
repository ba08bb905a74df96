import { useLedger } from '../support/ledger-rig.ts';
import { allTeamTools, delegate, startTeam, waitForTasks } from '../support/teams.ts';
import { call, createWorld } from '../support/world.ts';

const world = createWorld();
const rig = useLedger(world, {
  agents: () => [
    world.agent({ tools: [...world.usualTools(), world.tool('fetch', 'read', { secrets: ['output.code'] })] }),
    world.agent({ identity: 'boss', tools: allTeamTools(['clerk']) }),
  ],
});

const GUESSES = '7314 7315 7316, 97316 or x7316, by tiger or puppy';

/** All that is shown of a task to which people have typed guesses in every place, before and after a tool gave the secret. */
async function shownWith(code) {
  const script = [{ ask: 'Which?' }, call('fetch'), call('pay'), call('pay', { amount: 2 }), { ask: 'More?' }];
  const task = await rig.start(script, {
    objective: GUESSES,
    input: [GUESSES, 7315, 7316],
    hooks: { 'fetch.run': () => ({ code }) },
  });
  await task.is('awaiting_reply');
  await rig.starter.tasks.reply(task.id, { message: GUESSES });
  const first = await task.approval();
  await rig.approver.approvals.reject(first.id, { reason: GUESSES, errorKind: 'e7316' });
  await task.approval(first);
  const { suspension } = await rig.starter.tasks.suspend(task.id, { reason: GUESSES });
  rig.clock.aheadMs += 86_400_000;
  const { handover } = await task.is('handed_over');
  await rig.admin.tasks.resume(task.id, { reason: GUESSES });
  await rig.starter.tasks.cancel(task.id, { reason: GUESSES });

  const { objective, input, messages, error, steps } = await task.ends();
  const entries = await task.journal();
  const texts = entries
    .filter(({ type }) => /^task\.(started|replied|suspended|resumed|handed_over)|rejected/.test(type))
    .map(({ values }) => values);
  return { detail: suspension.detail, handover, objective, input, messages, error, rejection: steps[1].error, texts };
}

test.each([
  ['7316', '5555'],
  ['tiger', 'zebra'],
])('what people type is shown alike whether or not they have guessed %s', async (right, wrong) => {
  const shown = await shownWith(right);
  expect(shown).toEqual(await shownWith(wrong));
  expect(JSON.stringify(shown)).not.toContain(right);
  expect(shown.detail).toContain(' or ');
});

const fetching = (...script) => ({
  script: [call('fetch'), ...script],
  hooks: { 'fetch.run': () => ({ code: '7316' }) },
});

test('nor does the reason for a kill switch, or an output that is typed for a child, single a guess out', async () => {
  const { lead, a } = await startTeam(
    world,
    rig,
    { lead: [delegate('a'), waitForTasks], a: fetching({ ask: 'Which?' }) },
    { agent: 'boss' },
  );
  await a.is('awaiting_reply');
  await rig.admin.agents.suspend('clerk', { reason: '7314 7315 7316' });
  expect((await a.is('suspended')).suspension.detail).toContain('[masked] [masked] [masked]');
  await rig.admin.agents.reinstate('clerk');
  await rig.starter.tasks.complete(a.id, { output: '7314 7315 7316' });
  expect((await lead.ends()).steps[1].output.tasks[0].output).toBe('[masked] [masked] [masked]');
});

test('a rejection is masked before the agent reads it, and its kind of error is kept', async () => {
  const { script, hooks } = fetching(call('pay', { pin: 'open-sesame' }));
  const task = await rig.start(script, { hooks });
  await rig.approver.approvals.reject((await task.approval()).id, { reason: 'Not 7316' });
  await task.ends();
  expect(task.seen.at(-1).steps[1].error.message).toBe('Rejected by approver: Not [masked]');

  const drafted = await rig.start([call('move', { pin: 'open-sesame' })], { tier: 'draft' });
  const { operationId } = (await drafted.ends()).steps[0];
  expect(
    (await rig.approver.reviews.submit(operationId, { verdict: 'wrong', errorKind: 'wrong_target' })).errorKind,
  ).toBe('wrong_target');
});

test("a secret that is delegated shows neither in the parent's step nor in its journal", async () => {
  const { lead, a } = await startTeam(
    world,
    rig,
    {
      lead: [
        delegate('a', { input: { pin: 'open-sesame', word: 'open-barley' }, objective: 'Use open-sesame' }),
        { ask: 'Done?' },
      ],
      a: ({ messages, steps }) =>
        [{ ask: 'Begin?' }, call('look', { pin: 'open-barley' }), { done: 1 }][messages.length + steps.length],
    },
    { agent: 'boss', input: { pin: 'open-wheat' } },
  );
  await Promise.all([lead.is('awaiting_reply'), a.is('awaiting_reply')]);
  const shown = async () => JSON.stringify([await lead.show(), await lead.journal()]);
  expect(await shown()).not.toMatch(/open-sesame|open-wheat/);
  expect(a.seen[0].input.pin).toBe('open-sesame');

  // This one turns out to be a secret only when the child uses it.
  await rig.starter.tasks.reply(a.id, { message: 'Yes' });
  await a.ends();
  expect(await shown()).not.toContain('open-barley');
});
