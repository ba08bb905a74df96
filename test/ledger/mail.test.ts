import { useLedger } from '../support/ledger-rig.ts';
import {
  ARRANGEMENTS,
  alertsOf,
  allTeamTools,
  bySteps,
  delegate,
  send,
  startPlan,
  startTeam,
  waitForTasks,
} from '../support/teams.ts';
import { gate, until } from '../support/until.ts';
import { call, createWorld } from '../support/world.ts';

const world = createWorld();
const agent = (fields) =>
  world.agent({ useCases: ['auto'], tools: [...world.usualTools(), ...allTeamTools(['clerk'])], ...fields });
const rig = useLedger(world, {
  agents: () => [agent({ limits: { maxSteps: 1000 } }), agent({ identity: 'hasty', limits: { ackMs: 300 } })],
});

const plan = (members) => startPlan(world, rig, members);
const mailOf = async (task) => (await rig.admin.messages.list({ taskId: task.id })).items;
const listen =
  (count) =>
  ({ messages }) =>
    messages.length < count ? call('wait_for_message') : { done: messages.map(({ message }) => message) };
const notices = (task) =>
  task.seen
    .at(-1)
    .messages.filter(({ from }) => from === 'Palier')
    .map(({ error }) => error);

test.each(['sub-agents', 'peers'])('among %s a message is taken in once, and acknowledged', async (arrangement) => {
  const { a, b } = await ARRANGEMENTS[arrangement](world, rig, [send('b', 'Hello')], listen(1));
  expect((await b.ends()).output).toEqual(['Hello']);
  await a.ends();
  expect(await mailOf(a)).toMatchObject([{ from: a.id, to: b.id, status: 'taken', message: 'Hello' }]);
  expect(b.seen.at(-1).messages).toEqual([{ from: a.id, message: 'Hello', id: (await mailOf(a))[0].id, isNew: true }]);
  expect([(await b.journal('message.taken')).length, (await a.journal('message.acknowledged')).length]).toEqual([1, 1]);
});

test('mail is in order for each sender', async () => {
  const count = (name) => Array.from({ length: 8 }, (_, at) => `${name}${at}`);
  const { c } = await plan({
    a: count('a').map((text) => send('c', text)),
    b: count('b').map((text) => send('c', text)),
    c: listen(16),
  });
  const { output } = await c.ends();
  for (const name of ['a', 'b']) expect(output.filter((text) => text.startsWith(name))).toEqual(count(name));
});

test.each(Object.keys(ARRANGEMENTS))(
  'among %s a send to an unknown or finished task fails at once',
  async (arrangement) => {
    const waitForA = ({ task }) =>
      until(() =>
        rig.admin.tasks.show(task.id.replace(/b$/, 'a')).then(
          ({ status }) => status === 'completed',
          () => false,
        ),
      );
    const late = (context) => waitForA(context).then(() => send('a', 'Too late'));
    const { b } = await ARRANGEMENTS[arrangement](world, rig, [], [send('nobody', 'Hello'), late]);
    expect((await b.ends()).steps.map(({ error }) => error.code)).toEqual(['unknown_recipient', 'recipient_ended']);
    expect(await mailOf(b)).toEqual([]);
  },
);

test('mail that nobody takes in is rung again, then reported to its sender and listed', async () => {
  const { a, b } = await plan({
    a: {
      agent: 'hasty',
      script: [({ task }) => rig.admin.tasks.wait(task.id.replace(/a$/, 'b')).then(() => send('b', 'Anyone?'))],
    },
    b: ({ messages }) =>
      messages.length === 0 ? { ask: 'What now?' } : { done: messages.map(({ message }) => message) },
  });
  await a.ends();
  const [dead] = await mailOf(a);
  expect(dead).toMatchObject({ status: 'dead', reason: 'unacknowledged' });
  expect(notices(a)).toEqual([{ code: 'unacknowledged', messageId: dead.id, to: b.id }]);
  expect([(await a.journal('message.retried')).length, await alertsOf(rig, a)]).toEqual([1, ['dead_letter']]);
  await rig.admin.tasks.reply(b.id, { message: 'Stop' });
  expect((await b.ends()).output).toEqual(['Stop']);
});

describe('mail that arrives while its recipient is deciding', () => {
  async function crossing(ending) {
    const deciding = gate();
    const { a, b } = await plan({
      a: [() => deciding.reached.then(() => send('b', 'One more thing'))],
      b: ({ messages }) => (messages.length === 0 ? deciding.pass().then(() => ending) : { done: 'Got it' }),
    });
    await until(async () => (await mailOf(a)).length > 0);
    deciding.open();
    return { a, b };
  }

  test('to finish is read before it does', async () => {
    const { a, b } = await crossing({ done: 'Nothing more' });
    expect((await b.ends()).output).toBe('Got it');
    await a.ends();
    expect(notices(a)).toEqual([]);
  });

  test('to fail goes back to its sender', async () => {
    const { a } = await crossing({ fail: 'stuck' });
    await a.ends();
    expect(notices(a)).toMatchObject([{ code: 'recipient_ended' }]);
  });

  test('and is given up during that decision is not also taken in', async () => {
    const reading = gate();
    let hasRead = false;
    const read = () => {
      hasRead = true;
      return reading.pass().then(() => ({ done: 'Took it' }));
    };
    const { a, b } = await plan({
      a: [send('b', 'Quick!')],
      b: ({ messages }) => (messages.length > 0 ? read() : hasRead ? { done: 'Saw none' } : call('wait_for_message')),
    });
    await reading.reached;
    for (const type of ['message.retried', 'message.undelivered']) {
      rig.clock.aheadMs += 301_000;
      await a.workflow.signal('wake');
      await until(async () => (await a.journal(type)).length > 0);
    }
    rig.clock.aheadMs = 0;
    reading.open();
    expect((await b.ends()).output).toBe('Saw none');
    expect(await mailOf(a)).toMatchObject([{ status: 'dead' }]);
  });
});

test("a child's message ends its parent's wait", async () => {
  const { lead } = await startTeam(world, rig, {
    lead: bySteps(delegate('a'), waitForTasks, send('a', 'Blue'), waitForTasks, ({ children }) => ({
      done: children[0].output,
    })),
    a: (context) =>
      context.steps.length === 0
        ? until(async () => (await rig.admin.tasks.show(context.task.id.slice(0, -2))).stepCount === 2).then(() =>
            send('parent', 'Which colour?'),
          )
        : listen(1)(context),
  });
  const ended = await lead.ends();
  expect([ended.steps[1].output.allEnded, ended.output]).toEqual([false, ['Blue']]);
});

test('a send to a task that starts only after its sender fails at once', async () => {
  const { a } = await ARRANGEMENTS['a task list'](world, rig, [send('b', 'Hello')], []);
  expect((await a.ends()).steps[0].error.code).toBe('recipient_blocked');
});

test('the mail of a task that has failed still becomes a dead letter', async () => {
  const whenAsking = ({ task }) => rig.admin.tasks.wait(task.id.replace(/a$/, 'b')).then(() => send('b', 'Anyone?'));
  const { a } = await plan({
    a: { agent: 'hasty', script: [whenAsking, { fail: 'stuck' }] },
    b: [{ ask: 'What now?' }],
  });
  expect(await a.workflow.result()).toBe('failed');
  expect(await mailOf(a)).toMatchObject([{ status: 'dead' }]);
});

test('a parent that will relay a message is not deadlocked with the child that waits for it', async () => {
  const bothWait = ({ task }) =>
    until(
      async () =>
        (await rig.admin.tasks.tree(task.id.slice(0, -2))).items.map(({ stepCount }) => stepCount).join() === '3,0,1',
    );
  const { b } = await startTeam(world, rig, {
    lead: [delegate('a'), delegate('b'), waitForTasks, send('b', 'Relayed')],
    a: [(context) => bothWait(context).then(() => send('parent', 'Pass it on'))],
    b: [call('wait_for_message', { from: 'parent' })],
  });
  expect((await b.ends()).steps).toMatchObject([{ status: 'read' }]);
  expect((await rig.admin.tasks.tree(b.id.slice(0, -2))).items[0].steps[2].status).toBe('read');
});

describe('a wait for a message', () => {
  const from = (name) => [call('wait_for_message', { from: name })];
  const codes = (...tasks) => Promise.all(tasks.map(async (task) => (await task.ends()).steps[0].error.code));

  test('ends at its timeout, or when its sender ends', async () => {
    const { a, b } = await plan({ a: [call('wait_for_message', { timeoutMs: 200 })], b: from('a') });
    expect(await codes(a, b)).toEqual(['no_message', 'sender_ended']);
  });

  test('that closes a circle is a deadlock', async () => {
    const { a, b, c } = await plan({ a: from('b'), b: from('c'), c: from('a') });
    expect((await codes(a, b, c)).sort()).toEqual(['deadlock', 'sender_ended', 'sender_ended']);
  });
});
