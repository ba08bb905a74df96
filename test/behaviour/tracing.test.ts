import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { SpanStatusCode, trace } from '@opentelemetry/api';
import { BatchSpanProcessor, NodeTracerProvider } from '@opentelemetry/sdk-trace-node';
import { SimplePlugin } from '@temporalio/plugin';
import { MockLanguageModelV3 } from 'ai/test';
import { z } from 'zod';
import { createClient, defineAgent, httpTool, mcpTools } from '../../index.ts';
import { listen } from '../../server/server.ts';
import { scratch } from '../stack/scratch.ts';
import { useRig } from '../support/rig.ts';
import { allTeamTools, delegate, startTeam, waitForTasks } from '../support/teams.ts';
import { until } from '../support/until.ts';
import { call, createWorld } from '../support/world.ts';

const spans = [];
const exporter = (send) =>
  new BatchSpanProcessor({ export: (batch, done) => done(send(batch)), shutdown: async () => {} });
const working = exporter((batch) => spans.push(...batch) && { code: 0 });
const broken = exporter(() => ({ code: 1, error: new Error('The collector is down') }));
new NodeTracerProvider({ spanProcessors: [working, broken] }).register();
const tracer = trace.getTracer('test');

const requests = [];
const target = createServer((request, response) => {
  requests.push(request.headers);
  response.setHeader('content-type', 'application/json').end('{}');
});
await once(target.listen(0, '127.0.0.1'), 'listening');
afterAll(() => void target.close());

const model = new MockLanguageModelV3({
  provider: 'acme.chat',
  modelId: 'small-1',
  doGenerate: async () => ({
    content: [{ type: 'text', text: 'All is well with hidden-words.' }],
    finishReason: { unified: 'stop', raw: 'stop' },
    usage: { inputTokens: { total: 12 }, outputTokens: { total: 5 } },
    warnings: [],
  }),
});

const intercepted = new Set();
const noting = (by) => (context) => ({
  inbound: { execute: (input, next) => intercepted.add(`${by} ${context.info.activityType}`) && next(input) },
});

const world = createWorld();
const useCases = ['auto'];
const baseUrl = `http://127.0.0.1:${target.address().port}`;
const rig = useRig(world, {
  interceptors: { activity: [noting('interceptor')] },
  plugins: [
    new SimplePlugin({
      name: 'own',
      workerInterceptors: {
        activity: [noting('plugin')],
        workflowModules: [fileURLToPath(new URL('./tracing-interceptor.js', import.meta.url))],
      },
    }),
  ],
  agents: () => [
    world.agent({
      useCases,
      tools: [
        ...world.usualTools(),
        world.tool('keyed', 'reversible', { idempotent: { windowMs: 3_600_000 } }),
        httpTool({ name: 'post', effect: 'irreversible', baseUrl, method: 'POST', path: '/', input: z.object({}) }),
        ...allTeamTools(['clerk']),
      ],
    }),
    defineAgent({
      identity: 'thinker',
      version: '1',
      owner: 'lead',
      useCases,
      tools: [],
      model,
      instructions: 'Keep hidden-words.',
    }),
  ],
});

/** The trace of a task that has ended, and an outline of it in which siblings stand in the order of their names. */
async function traceOf({ id }) {
  const top = await until(() =>
    spans.find(({ name, attributes }) => name.startsWith('invoke_agent') && attributes['palier.task.id'] === id),
  );
  await working.forceFlush();
  const all = spans.filter((span) => span.spanContext().traceId === top.spanContext().traceId);
  const below = (parent, indent) =>
    all
      .filter((span) => span.parentSpanContext?.spanId === parent && !span.name.startsWith('decide clerk'))
      .map((span) =>
        [
          `${indent}${span.name}${span.status.code === SpanStatusCode.ERROR ? ` !${span.attributes['error.type']}` : ''}`,
          ...below(span.spanContext().spanId, `${indent}  `),
        ].join('\n'),
      )
      .sort();
  const ids = all.map((span) => span.spanContext().spanId);
  expect(new Set(ids).size).toBe(all.length);
  expect(
    all.filter(({ parentSpanContext: parent }) => parent && !ids.includes(parent.spanId)).map(({ name }) => name),
  ).toEqual([]);
  expect(
    JSON.stringify(all.map(({ name, attributes, events, status }) => [name, attributes, events, status])),
  ).not.toMatch(/hidden-words|Do the work/);
  return {
    all,
    top,
    outline: `\n${below(undefined, '').join('\n')}`,
    named: (name) => all.find((span) => span.name === name),
  };
}

test("a task continues its caller's trace, down to a tool's own span and to the target's request", async () => {
  const server = await listen(rig.service, { host: '127.0.0.1', port: 0 });
  const by = await createClient({ url: server.url, apiKey: rig.starter.key });
  const hooks = { 'move.run': () => tracer.startSpan('own').end() };
  const script = [call('move', { ref: 'hidden-words' }), call('post'), call('hidden-words')];
  const task = await tracer.startActiveSpan('caller', (span) =>
    rig.start(script, { by, hooks }).finally(() => span.end()),
  );
  await rig.approve(await task.approval());
  const { outline, top, named, all } = await traceOf(task);
  await server.close();
  expect(outline).toBe(`
caller
  invoke_agent clerk
    execute_tool (unknown)
    execute_tool move
      attempt move
        own
      policy move
      verify move
    execute_tool post
      approval post
      attempt post
      policy post`);
  const { traceId, spanId } = named('attempt post').spanContext();
  expect(requests.map(({ traceparent }) => traceparent)).toEqual([`00-${traceId}-${spanId}-01`]);
  expect(top.attributes).toMatchObject({
    'gen_ai.operation.name': 'invoke_agent',
    'gen_ai.agent.version': '1',
    'palier.status': 'completed',
  });
  expect(named('policy post').attributes).toMatchObject({ 'palier.policy.rules': ['all'], 'palier.status': 'ask' });
  expect(all.filter(({ name }) => name === 'decide clerk')).toHaveLength(4);
});

test('a task with no caller begins a trace, which holds its child, a lost answer and an undo', async () => {
  const run = (_input, _context, nth) => (nth === 1 ? Promise.reject(new Error('hidden-words')) : 'made');
  const { lead } = await startTeam(world, rig, {
    lead: [delegate('a'), waitForTasks, { fail: 'gave_up', detail: 'hidden-words' }],
    a: { script: [call('keyed')], hooks: { 'keyed.run': run, 'keyed.undo': () => tracer.startSpan('own').end() } },
  });
  expect((await traceOf(lead)).outline).toBe(`
invoke_agent clerk !gave_up
  execute_tool delegate
    invoke_agent clerk
      execute_tool keyed
        attempt keyed
        attempt keyed !tool_error
        policy keyed
        undo keyed
          attempt keyed
            own
    policy delegate
  execute_tool wait_for_tasks
    policy wait_for_tasks`);
});

test("a model's call has its span, and the user's interceptors and plugins see Palier's work", async () => {
  const task = await rig.start([], { agent: 'thinker' });
  const { outline, named } = await traceOf(task);
  expect(outline).toBe('\ninvoke_agent thinker\n  decide thinker\n    chat small-1');
  expect(named('chat small-1').attributes).toMatchObject({
    'gen_ai.provider.name': 'acme',
    'gen_ai.usage.input_tokens': 12,
    'gen_ai.usage.output_tokens': 5,
  });
  expect(await task.workflow.result()).toBe('completed in task');
  expect([...intercepted]).toEqual(expect.arrayContaining(['interceptor decide', 'plugin decide']));
});

test("a caller's choice not to sample holds, and a broken exporter costs a working one nothing", async () => {
  const server = await listen(rig.service, { host: '127.0.0.1', port: 0 });
  const start = async (id, traceparent) => {
    world.enter(id, [call('look')], {});
    const body = JSON.stringify({ id, agent: 'clerk', objective: 'Work' });
    await fetch(`${server.url}/v1/tasks`, {
      method: 'POST',
      body,
      headers: { authorization: `Bearer ${rig.starter.key}`, traceparent },
    });
    await rig.admin.tasks.wait(id, { until: 'ended' });
  };
  const [quiet, loud] = ['1', '2'].map((digit) => digit.repeat(32));
  await start(`quiet-${Date.now()}`, `00-${quiet}-${'a'.repeat(16)}-00`);
  await start(`loud-${Date.now()}`, `00-${loud}-${'a'.repeat(16)}-01`);
  await server.close();
  const namesIn = (traceId) => spans.filter((span) => span.spanContext().traceId === traceId).map(({ name }) => name);
  await until(() => namesIn(loud).includes('invoke_agent clerk'));
  expect([
    namesIn(loud)
      .filter((name) => name !== 'decide clerk')
      .sort(),
    namesIn(quiet),
  ]).toEqual([['execute_tool look', 'invoke_agent clerk', 'policy look'], []]);
  expect(rig.logs.filter((line) => line.includes('The collector is down')).length).toBeGreaterThan(0);
});

test('a target gets one traceparent, whether or not something else listens to fetch or adds its own', async () => {
  const { run } = rig.config.agents[0].tools.find(({ name }) => name === 'post');
  const sentWith = (listener) =>
    tracer.startActiveSpan('attempt', async (span) => {
      subscribe('undici:request:create', listener);
      await run({}, { operationId: 'op_1', signal: new AbortController().signal }).finally(() =>
        unsubscribe('undici:request:create', listener),
      );
      return requests.pop().traceparent.replace(span.spanContext().spanId, 'SPAN');
    });
  expect(await sentWith(() => {})).toMatch(/^00-\w{32}-SPAN-01$/);
  expect(await sentWith(({ request }) => request.addHeader('traceparent', 'theirs'))).toBe('theirs');
});

test('an MCP tool passes the span on in _meta', async () => {
  const folder = scratch();
  writeFileSync(join(folder, 'tools.json'), JSON.stringify([{ name: 'get', inputSchema: { type: 'object' } }]));
  const upstream = fileURLToPath(new URL('../mcp/upstream.js', import.meta.url));
  const tools = await mcpTools({
    command: process.execPath,
    args: [upstream, folder],
    tools: { get: { effect: 'read' } },
  });
  const { traceId, spanId } = await tracer.startActiveSpan('step', async (span) => {
    await tools[0].run({}, { signal: new AbortController().signal }).finally(tools.close);
    return span.spanContext();
  });
  expect(readFileSync(join(folder, 'log'), 'utf8')).toContain(`"meta":{"traceparent":"00-${traceId}-${spanId}-01"`);
});
