import { randomUUID } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { Client } from '@temporalio/client';
import { bundleWorkflowCode, DefaultLogger, NativeConnection, Worker } from '@temporalio/worker';
import { z } from 'zod';
import { defineAgent, defineTool, defineWorkflowAgent } from '../../index.ts';
import { palierPlugin } from '../../integrations/temporal/plugin.ts';
import { listen } from '../../server/server.ts';
import { ALLOW_ALL, useRig } from '../support/rig.ts';
import { gate, until } from '../support/until.ts';
import { createWorld } from '../support/world.ts';

// The callers run in Temporal's namespace `default`, and Palier in one of its own, which has no search attributes.

const effects = [];
const gates = new Map();
const write = (name, effect) =>
  defineTool({
    ...{ name, effect, input: z.object({ order: z.string(), pin: z.string().optional() }), secrets: ['pin'] },
    async run(input) {
      await gates.get(input.order)?.pass();
      effects.push(`${name} ${input.order}`);
      return input;
    },
    compensate: effect === 'reversible' ? { run: ({ order }) => void effects.push(`undo ${order}`) } : undefined,
  });
const common = {
  version: '1',
  owner: 'lead',
  useCases: ['auto'],
  tools: [write('move', 'reversible'), write('pay', 'irreversible'), write('wipe', 'irreversible')],
};
const rig = useRig(createWorld(), {
  namespace: `palier-${randomUUID()}`,
  policy: `${ALLOW_ALL}  - { id: never, decision: deny, tools: [wipe] }\n`,
  agents: () => [
    defineWorkflowAgent({ identity: 'orders', ...common }),
    defineAgent({ identity: 'clerk', ...common, decide: ({ input, steps }) => input[steps.length] }),
  ],
});

const taskQueue = `callers-${randomUUID()}`;
let [server, connection, worker, running, temporal] = [];
beforeAll(async () => {
  server = await listen(rig.service, { host: '127.0.0.1', port: 0 });
  connection = await NativeConnection.connect({ address: process.env.TEST_TEMPORAL_ADDRESS });
  temporal = new Client({ connection });
  const workflowBundle = await bundleWorkflowCode({
    workflowsPath: fileURLToPath(new URL('./kit-workflows.js', import.meta.url)),
    plugins: [palierPlugin()],
    logger: new DefaultLogger('WARN'),
  });
  const plugins = [palierPlugin({ url: server.url, apiKey: rig.starter.key })];
  worker = await Worker.create({ connection, taskQueue, workflowBundle, plugins });
  running = worker.run();
});
afterAll(async () => {
  worker.shutdown();
  await running;
  await Promise.all([connection.close(), server.close()]);
});

/** `moves` is given an order of its own. */
async function play(moves, options = {}) {
  const order = randomUUID();
  const use = (tool, fields) => ({ tool, input: { order, ...fields } });
  const task = (...input) => ({
    agent: 'clerk',
    objective: 'Work',
    input: input.map((move) => (typeof move === 'string' ? { call: move, input: { order } } : move)),
  });
  const handle = await temporal.workflow.start('play', {
    workflowId: `/order ${order}`,
    taskQueue,
    args: [moves({ use, task, order })],
    ...options,
  });
  return {
    ...handle,
    order,
    effects: () => effects.filter((effect) => effect.endsWith(order)).map((effect) => effect.split(' ')[0]),
    approval: () =>
      until(async () =>
        (await rig.admin.approvals.list({ status: 'pending' })).items.find(({ input }) => input.order === order),
      ),
    refusal: () => handle.result().catch(({ cause }) => cause.type ?? cause.name),
    async reset() {
      const runId = handle.firstExecutionRunId;
      const { events } = await temporal.workflow.getHandle(handle.workflowId, runId).fetchHistory();
      const reset = await temporal.workflowService.resetWorkflowExecution({
        ...{ namespace: 'default', requestId: randomUUID(), reason: 'test' },
        workflowExecution: { workflowId: handle.workflowId, runId },
        workflowTaskFinishEventId: events.find((event) => event.workflowTaskCompletedEventAttributes).eventId,
      });
      return temporal.workflow.getHandle(handle.workflowId, reset.runId).result();
    },
  };
}

test.concurrent('a workflow gets the end of a task and of each call as a value, and can undo a call', async () => {
  const run = await play(({ use, task }) => [
    task({ done: 7 }),
    task({ fail: 'no' }),
    use('wipe'),
    use('move', { pin: '471100' }),
    'undo',
  ]);
  expect(await run.result()).toMatchObject([
    { id: expect.stringMatching(`^order-${run.order}\\.`), status: 'completed', output: 7 },
    { status: 'failed', error: { code: 'no' }, standing: [] },
    { status: 'denied', error: { rule: 'never' } },
    { status: 'completed', verified: false, output: { pin: '[masked]' } },
    { status: 'undone' },
  ]);
  expect(run.effects()).toEqual(['move', 'undo']);
});

test.concurrent('a wait for a person adds nothing to the history, which never holds the key', async () => {
  const run = await play(({ use }) => [use('pay')]);
  const approval = await run.approval();
  const lengthAt = async (attempt) => {
    await until(async () => (await run.describe()).raw.pendingActivities[0].attempt >= attempt);
    return (await run.fetchHistory()).events.length;
  };
  expect([await lengthAt(2), await lengthAt(4)]).toEqual([5, 5]);
  await rig.approver.approvals.reject(approval.id, { reason: 'Not ours' });
  expect(await run.result()).toMatchObject([
    { status: 'rejected', error: { message: 'Rejected by approver: Not ours' } },
  ]);
  const history = JSON.stringify(structuredClone(await run.fetchHistory()), (_key, value) =>
    ArrayBuffer.isView(value) || value?.type === 'Buffer' ? Buffer.from(value).toString() : value,
  );
  expect([history.includes('Not ours'), history.includes(rig.starter.key)]).toEqual([true, false]);
});

test.concurrent('equal calls in later runs and in children are each made, and a retry and a reset repeat none', async () => {
  const moves = ({ use }) => [
    use('move'),
    use('move'),
    'continue',
    use('move'),
    [use('move')],
    [use('move')],
    'fail once',
  ];
  const run = await play(moves, { retry: { initialInterval: 1 } });
  const outcomes = await run.result();
  expect(new Set(outcomes.map(({ id }) => id)).size).toBe(5);
  expect(await run.reset()).toEqual(outcomes);
  expect(run.effects()).toHaveLength(5);

  const again = await temporal.workflow.execute('play', {
    workflowId: run.workflowId,
    taskQueue,
    args: [[{ tool: 'move', input: { order: run.order } }]],
  });
  expect([again[0].id === outcomes[0].id, run.effects().length]).toEqual([false, 6]);
});

test.concurrent('a cancellation reaches the task, and is thrown once that has undone its writes', async () => {
  const run = await play(({ task }) => [task('move', 'pay')]);
  const { taskId } = await run.approval();
  await run.cancel();
  expect([await run.refusal(), run.effects()]).toEqual(['CancelledFailure', ['move', 'undo']]);
  expect((await rig.admin.tasks.show(taskId)).status).toBe('cancelled');
});

test.concurrent('a cancellation is not thrown while a write of the task stands', async () => {
  const run = await play(({ task }) => [task('pay', { ask: 'More?' })]);
  const approval = await run.approval();
  await rig.approve(approval);
  await until(async () => (await rig.admin.tasks.show(approval.taskId)).question);
  await run.cancel();
  expect(await run.result()).toMatchObject([
    { status: 'cancelled', standing: [{ tool: 'pay', operationId: approval.operationId }] },
  ]);
});

test.concurrent('a cancellation that comes too late gives the outcome', async () => {
  const paying = gate();
  const run = await play(({ use }) => [use('pay')]);
  gates.set(run.order, paying);
  const approval = await run.approval();
  await rig.approve(approval);
  await paying.reached;
  await run.cancel();
  await until(async () => (await rig.admin.tasks.show(approval.taskId)).ending);
  paying.open();
  expect(await run.result()).toMatchObject([{ status: 'completed' }]);
});

test.concurrent.each([
  [
    'task_conflict',
    ({ use, order }) => [
      { ...use('move'), id: order },
      { ...use('move', { pin: '1' }), id: order },
    ],
  ],
  ['unknown_tool', ({ use }) => [use('mvoe')]],
  ['invalid_request', () => ['date']],
  ['invalid_request', ({ task }) => [{ ...task(), objectiv: 'Work' }]],
])('a mistake fails the workflow as %s', async (code, moves) => {
  expect(await (await play(moves)).refusal()).toBe(code);
});

test.concurrent("the undo of another subject's call is refused, and not waited out", async () => {
  const { id } = await rig.admin.calls.start({ tool: 'move', input: { order: 'theirs' } });
  expect(await (await play(() => [{ undo: id }])).refusal()).toBe('forbidden');
});

test.concurrent('each run of a Schedule starts a task of its own', async () => {
  const objective = `Tidy ${randomUUID()}`;
  const schedule = await temporal.schedule.create({
    ...{ scheduleId: objective, spec: { intervals: [{ every: '1s' }] }, state: { remainingActions: 2 } },
    action: {
      type: 'startWorkflow',
      workflowType: 'runTask',
      taskQueue,
      args: [{ agent: 'clerk', objective, input: [{ done: 1 }] }],
    },
  });
  await until(async () => (await rig.admin.tasks.list({ search: objective, status: 'completed' })).items.length === 2);
  await schedule.delete();
});

test('Palier says once that its namespace lacks the search attributes', async () => {
  await (await play(({ use }) => [use('move'), use('move')])).result();
  expect(rig.logs.filter((line) => line.includes('lacks Palier'))).toHaveLength(1);
});
