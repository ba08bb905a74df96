import { useLedger } from '../support/ledger-rig.ts';
import { statuses } from '../support/rig.ts';
import { ARRANGEMENTS, alertsOf, allTeamTools, send, startPlan } from '../support/teams.ts';
import { call, createWorld } from '../support/world.ts';

const world = createWorld();
const tools = () => [...world.usualTools(), world.tool('poll', 'read', { polled: true }), ...allTeamTools(['clerk'])];
const rig = useLedger(world, {
  agents: () => [world.agent({ useCases: ['auto'], limits: { maxHops: 6 }, tools: tools() })],
});

const cycle =
  (...calls) =>
  ({ steps }) =>
    calls[steps.length % calls.length];
const look = (ref) => call('look', { ref });

describe('a loop', () => {
  test.each(Object.keys(ARRANGEMENTS))(
    'among %s is warned of once, then ends the task with its steps as evidence',
    async (arrangement) => {
      const { a } = await ARRANGEMENTS[arrangement](world, rig, cycle(look('a')), []);
      expect(await a.ends()).toMatchObject({ status: 'failed', error: { code: 'loop_detected', steps: [0, 1, 2] } });
      expect(a.seen.at(-1).steps.map(({ warning }) => warning)).toEqual([
        undefined,
        expect.stringContaining('stopped as a loop'),
      ]);
      expect(await alertsOf(rig, a)).toEqual(['loop']);
    },
  );

  test.each([
    ['a cycle of two', [look('a'), look('b')], 5],
    ['a cycle of three', [look('a'), look('b'), look('c')], 7],
    ['a call that is denied', [call('wipe')], 3],
  ])('is found in %s', async (_what, calls, stepCount) => {
    expect(await (await rig.start(cycle(...calls))).ends()).toMatchObject({
      stepCount,
      error: { code: 'loop_detected' },
    });
  });

  test.each([
    ['its result changes', Array(5).fill(look('a')), { 'look.run': (_input, _context, nth) => nth }],
    ['the tool is polled', Array(5).fill(call('poll')), {}],
    ['a new write lies in between', [1, 2, 3].flatMap((amount) => [look('a'), call('move', { amount })]), {}],
  ])('is not a repeated call where %s', async (_what, script, hooks) => {
    expect((await (await rig.start(script, { hooks })).ends()).status).toBe('completed');
  });

  test('undoes what its task had done', async () => {
    const task = await rig.start(({ steps }) => (steps.length === 0 ? call('move') : look('a')));
    expect(statuses(await task.ends())).toEqual(['compensated', 'read', 'read', 'read']);
  });

  test('of two agents that bounce ever new messages is stopped, and both know', async () => {
    const bounce =
      (other, opens) =>
      ({ steps, messages }) => {
        if (messages.at(-1)?.error) return { fail: messages.at(-1).error.code };
        const sent = steps.filter(({ call }) => call === 'send_message').length;
        return sent < messages.length + Number(opens) ? send(other, `Thank you, ${sent}`) : call('wait_for_message');
      };
    const { a, b } = await startPlan(world, rig, { a: bounce('b', true), b: bounce('a', false) });
    for (const task of [a, b]) {
      const ended = await task.ends();
      expect(ended.error.code).toBe('loop_detected');
      expect(ended.steps.filter(({ warning }) => warning)).toHaveLength(1);
    }
    expect((await rig.admin.messages.list({ taskId: a.id })).items).toHaveLength(6);
  });
});

describe('an error in prose', () => {
  const prose = [{ done: 'ÉCHEC : [donnée_manquante] Pas de numéro de commande' }];
  const error = { code: 'donnee_manquante', message: 'Pas de numéro de commande', retryable: false };

  test('of a sub-agent reaches its parent typed', async () => {
    const { lead } = await ARRANGEMENTS['sub-agents'](world, rig, prose, []);
    expect(await lead.ends()).toMatchObject({
      status: 'failed',
      error: { code: error.code },
      failedChildren: [{ error }],
    });
  });

  test('of a prerequisite fails its dependant', async () => {
    const { b } = await ARRANGEMENTS['a task list'](world, rig, prose, []);
    expect((await b.ends()).error).toMatchObject({
      code: 'prerequisite_failed',
      message: expect.stringContaining(error.code),
    });
  });

  test('of a peer reaches the one that waits for it typed', async () => {
    const { b } = await ARRANGEMENTS.peers(world, rig, prose, [call('wait_for_tasks', { tasks: ['a'] })]);
    expect((await b.ends()).steps[0].output.tasks).toMatchObject([{ status: 'failed', error }]);
  });

  test.each([undefined, '', ' \n'])('or the empty ending %j is no success', async (done) => {
    expect(await (await rig.start([{ done }])).ends()).toMatchObject({
      status: 'failed',
      error: { code: 'empty_ending' },
    });
  });
});
