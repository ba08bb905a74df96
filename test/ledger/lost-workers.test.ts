import { attemptActivity, serve } from '../../devtools/testing/worker.ts';
import { taskQueueOf } from '../../domain/ids.ts';
import { openLedger } from '../../ledger/ledger.ts';
import { changeTask } from '../../ledger/tasks/transaction.ts';
import { useLedger } from '../support/ledger-rig.ts';
import { statuses } from '../support/rig.ts';
import { call, createWorld } from '../support/world.ts';

// The drill `crashing-tool` does this with real processes, and with other tasks beside.

const world = createWorld();
const rig = useLedger(world, {
  agents: () => [
    world.agent({ tools: [...world.usualTools(), world.tool('wire', 'reversible', { lookup: true, settleMs: 1 })] }),
  ],
});

let die;
let deaths;
/** Takes its worker down, for as long as a test drives the task itself. */
const deadly = (value) => async () => (await die?.()) ?? value;

/** Runs a task on one new worker after another, until it waits. A worker dies by losing its store. */
async function runUntilItWaits(script, hooks, { lives = Infinity } = {}) {
  await rig.stopWorker();
  const task = await rig.start(script, { hooks });
  const { ledger: server } = rig.service;
  let { next } = await changeTask(server, task.id, () => {});
  deaths = 0;
  for (let attempt = 1; 'queue' in next; ) {
    const ledger = await openLedger(rig.settings);
    const activities = (await serve(ledger, rig.config, rig.settings.log)).get(taskQueueOf(ledger.storeId, 'clerk@1'));
    die = async () => {
      if (deaths === lives) return;
      deaths += 1;
      ledger.store.transaction = () => Promise.reject(new Error('The worker is dead.'));
    };
    const activity = { name: next.do, args: [{ taskId: task.id, at: next.at }], isLocal: false, attempt };
    const context = { cancellationSignal: new AbortController().signal };
    const answer = await attemptActivity(activities, activity, context).catch(() => undefined);
    [next, attempt] = answer ? [answer, 1] : [next, attempt + 1];
    await ledger.store.close();
  }
  die = undefined;
  await rig.startWorker();
  return task;
}

const alertsOf = async ({ id }) => (await rig.admin.alerts.list({})).items.filter(({ taskId }) => taskId === id);

test.each([
  ['the run of look', [call('look')], { 'look.run': deadly({}) }, ['read']],
  ['the facts of move', [call('move')], { 'move.facts': deadly({}) }, ['verified']],
  ['the decision of clerk@1', deadly({ done: 'finished' }), {}, []],
])('%s is set aside after three workers, until a person resumes it', async (name, script, hooks, steps) => {
  const task = await runUntilItWaits(script, hooks);
  expect(deaths).toBe(3);
  expect((await task.show()).suspension).toMatchObject({
    reason: 'workers_lost',
    detail: expect.stringContaining(name),
  });
  expect(await alertsOf(task)).toMatchObject([{ kind: 'workers_lost', message: expect.stringContaining(task.id) }]);
  await rig.admin.tasks.resume(task.id, {});
  expect(statuses(await task.ends())).toEqual(steps);
});

test('a cancellation does not run a deadly verify again, and undoes the write', async () => {
  const task = await runUntilItWaits([call('move')], { 'move.verify': deadly(true) });
  await rig.admin.tasks.cancel(task.id, {});
  expect(await task.ends()).toMatchObject({ status: 'cancelled', steps: [{ status: 'compensated' }] });
  expect(task.called('move.verify')).toHaveLength(3);
  expect((await alertsOf(task)).map(({ kind }) => kind).toSorted()).toEqual(['unverified', 'workers_lost']);
});

test('a write whose lookup is deadly stays unknown, and goes to a person', async () => {
  const hooks = { 'wire.run': () => Promise.reject(new Error('No answer')), 'wire.lookup': deadly({ found: false }) };
  const task = await runUntilItWaits([call('wire')], hooks);
  const [step] = (await task.show()).steps;
  expect([deaths, step.status, task.called('wire.run').length]).toEqual([3, 'unknown', 1]);
  await rig.admin.operations.resolve(step.operationId, { outcome: 'happened' });
  await rig.admin.tasks.resume(task.id, {});
  expect(statuses(await task.ends())).toEqual(['executed']);
  expect(task.called('wire.lookup')).toHaveLength(3);
});

test('two lost workers are not held against a task', async () => {
  const task = await runUntilItWaits([call('move')], { 'move.verify': deadly(true) }, { lives: 2 });
  expect([deaths, statuses(await task.ends()), await alertsOf(task)]).toEqual([2, ['verified'], []]);
});
