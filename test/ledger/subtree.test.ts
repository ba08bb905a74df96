import { upkeep } from '../../worker/upkeep.ts';
import { useLedger } from '../support/ledger-rig.ts';
import { ALLOW_ALL, statuses, taskHandle } from '../support/rig.ts';
import { allTeamTools, delegate, startTeam, waitForTasks } from '../support/teams.ts';
import { gate, until } from '../support/until.ts';
import { call, createWorld } from '../support/world.ts';

const world = createWorld();
const rig = useLedger(world, {
  agents: () => [world.agent({ tools: [...world.usualTools(), ...allTeamTools(['clerk'])] })],
});

const denyWhen = (tool, when) =>
  rig.usePolicy(`${ALLOW_ALL}  - { id: rule, decision: deny, tools: [${tool}], when: "${when}" }`);
const once = (tool, more = '') => denyWhen(tool, `task.steps.exists(s, s.call == '${tool}'${more})`);
const move = (amount) => call('move', { amount });
const made = (team, hook) => Object.values(team).flatMap((task) => task.called(hook)).length;

test('a parent that delegates twice and then pays makes one payment', async () => {
  await once('move');
  const team = await startTeam(world, rig, {
    lead: [delegate('a'), waitForTasks, delegate('b'), waitForTasks, move(3)],
    a: [delegate('x'), waitForTasks],
    'a/x': [move(1)],
    b: [move(2)],
  });
  expect((await team.lead.ends()).steps.at(-1)).toMatchObject({ status: 'denied', error: { rule: 'rule' } });
  expect((await team.b.show()).steps[0].error.message).toContain('which delegated this task');
  expect(made(team, 'move.run')).toBe(1);
});

test.each([
  ['any such step', ''],
  ['only one that is verified', " && s.status == 'verified'"],
])('of children that race, exactly one writes, under a rule that looks for %s', async (_what, more) => {
  await once('move', more);
  const [proposing, bank] = [gate(), gate()];
  const racer = (amount) => ({
    script: [move(amount)],
    hooks: { 'move.preview': proposing.pass, 'move.run': bank.pass },
  });
  const team = await startTeam(world, rig, {
    lead: [delegate('a'), delegate('b'), delegate('c'), waitForTasks],
    ...{ a: racer(1), b: racer(2), c: racer(3) },
  });
  await until(() => made(team, 'move.preview') === 3);
  proposing.open({});
  const children = [team.a, team.b, team.c];
  await until(
    async () => (await Promise.all(children.map(({ show }) => show()))).filter(({ queued }) => queued).length === 2,
  );
  bank.open({});
  const ended = await Promise.all(children.map(({ ends }) => ends()));
  expect([ended.flatMap(statuses).sort(), made(team, 'move.run')]).toEqual([['denied', 'denied', 'verified'], 1]);
});

test("a child's read counts from when it is allowed", async () => {
  await once('look');
  const reading = gate();
  const team = await startTeam(world, rig, {
    lead: [delegate('a'), () => reading.reached.then(() => delegate('b')), waitForTasks],
    a: { script: [call('look')], hooks: { 'look.run': reading.pass } },
    b: [call('look')],
  });
  expect(statuses(await team.b.ends())).toEqual(['denied']);
  reading.open({});
});

test("task.actions counts a task's whole subtree", async () => {
  await denyWhen('look', 'task.actions >= 5');
  const looks = [1, 2, 3].map((amount) => call('look', { amount }));
  const { lead } = await startTeam(world, rig, { lead: [delegate('a'), waitForTasks, call('look')], a: looks });
  expect(statuses(await lead.ends())).toEqual(['read', 'read', 'denied']);
});

test("a child's own rules see neither its parent's steps nor its siblings'", async () => {
  await denyWhen('move', "!task.steps.exists(s, s.call == 'look')");
  const { a, b, lead } = await startTeam(world, rig, {
    lead: [delegate('a'), waitForTasks, delegate('b'), waitForTasks, move(3)],
    a: [call('look'), move(1)],
    b: [move(2)],
  });
  await lead.ends();
  const last = async (task) => statuses(await task.show()).at(-1);
  expect([await last(a), await last(b), await last(lead)]).toEqual(['verified', 'denied', 'verified']);
});

test('of the drafts of two children, only one can be applied', async () => {
  await once('move', " && s.status == 'verified'");
  const team = await startTeam(
    world,
    rig,
    { lead: [delegate('a'), delegate('b'), waitForTasks], a: [move(1)], b: [move(2)] },
    { useCase: 'draft' },
  );
  await team.lead.ends();
  const appliers = await Promise.all(
    [team.a, team.b].map(async (child) => {
      const { operationId } = (await child.show()).steps[0];
      const id = `apply:${operationId}`;
      const applier = taskHandle(rig, id, world.enter(id, [], {}));
      await rig.approver.reviews.submit(operationId, { verdict: 'correct', apply: true });
      return applier;
    }),
  );
  const ended = await Promise.all(appliers.map(({ ends }) => ends()));
  expect(ended.flatMap(statuses).sort()).toEqual(['denied', 'verified']);
});

describe('under a retention rule', () => {
  const policy = (when) => `${ALLOW_ALL}  - { id: rule, decision: deny, when: "${when}" }\nretention: { values: 1h }`;
  const prune = async (ms) => {
    rig.clock.aheadMs += ms;
    await upkeep(rig.service);
    await rig.stopWorker();
    await rig.startWorker();
  };
  const apply = async (task) => {
    const { operationId } = (await task.show()).steps[0];
    const id = `apply:${operationId}`;
    const applier = taskHandle(rig, id, world.enter(id, [], {}));
    await rig.approver.reviews.apply(operationId, {});
    return applier;
  };
  const accept = async (task) =>
    rig.approver.reviews.submit((await task.show()).steps[0].operationId, { verdict: 'correct' });

  test('an applied draft is kept while the task that drafted it is open', async () => {
    await rig.usePolicy(policy('task.steps.exists(s, s.input.amount > 99)'));
    const task = await rig.start([move(1), { ask: 'More?' }, call('look')], { tier: 'draft' });
    await task.is('awaiting_reply');
    await accept(task);
    const applier = await apply(task);
    await applier.ends();
    await prune(2 * 3_600_000);
    await rig.starter.tasks.reply(task.id, { message: 'Yes' });
    expect([statuses(await task.ends()), (await applier.show()).prunedAt]).toEqual([['drafted', 'read'], undefined]);
  });

  test.each([
    ["s.status == 'read'", 'policy_denied'],
    ["s.output == 'fraud'", 'policy_error'],
    ["has(s.output) && s.output == 'fraud'", 'policy_error'],
    ["s.input.ref == 'fraud'", 'policy_error'],
    ["s.status == 'failed'", 'completed'],
  ])("a pruned sibling's steps still count, and a rule on their values stops: %s", async (reads, outcome) => {
    await rig.usePolicy(policy(`tool == 'move' && task.steps.exists(s, s.call == 'look' && ${reads})`));
    const end = ({ messages }) => (messages.length > 0 ? { done: 'ok' } : { ask: 'More?' });
    const members = {
      lead: [delegate('a'), waitForTasks, delegate('b'), waitForTasks, end],
      a: [move(1)],
      b: [call('look')],
    };
    const { lead, a, b } = await startTeam(world, rig, members, { useCase: 'draft' });
    await lead.is('awaiting_reply');
    rig.clock.aheadMs += 50 * 60_000;
    await rig.starter.tasks.reply(lead.id, { message: 'No' });
    await lead.ends();
    await accept(a);
    await prune(20 * 60_000);
    expect((await b.show()).prunedAt).toBeDefined();
    const applier = await apply(a);
    const { status, suspension, error } = await applier.reaches((task) => task.status !== 'running');
    expect(suspension?.reason ?? error?.code ?? status).toBe(outcome);
  });
});
