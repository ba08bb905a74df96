import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createOpenAI } from '@ai-sdk/openai';
import { jest } from '@jest/globals';
import { Command, MemorySaver, MessagesAnnotation, START, StateGraph } from '@langchain/langgraph';
import { ToolNode, toolsCondition } from '@langchain/langgraph/prebuilt';
import { ChatOpenAI } from '@langchain/openai';
import { Agent, tool as agentsTool, MemorySession, OpenAIProvider, Runner, RunState } from '@openai/agents';
import { jsonSchema, tool as sdkTool, stepCountIs, streamText } from 'ai';
import { createAgent, tool as langchainTool } from 'langchain';
import { z } from 'zod';
import { z as z3 } from 'zod/v3';
import { createTestPalier } from '../../devtools/testing/palier.ts';
import { defineOutsideAgent, defineTool, NothingHappened, PalierError } from '../../index.ts';
import * as sdk from '../../integrations/frameworks/ai-sdk.ts';
import * as langchain from '../../integrations/frameworks/langchain.ts';
import * as agents from '../../integrations/frameworks/openai-agents.ts';
import { scratch } from '../stack/scratch.ts';
import { until } from '../support/until.ts';
import { useModel } from './model.ts';

// The three frameworks, streaming, on `palier/testing`.

process.env.LANGSMITH_TRACING = 'false';
const model = await useModel();
const connection = { baseURL: model.url, apiKey: 'none' };
const runner = new Runner({
  tracingDisabled: true,
  modelProvider: new OpenAIProvider({ ...connection, useResponses: false }),
});
const REQUEST = 'Refund my order at shop.example';

/** Each runs to the model's last words, or to an interrupt, which it gives as the function that answers it. */
const FRAMEWORKS = {
  async 'AI SDK'(name, options, signal) {
    const tools = await sdk.govern(options);
    const go = async (messages) => {
      const result = streamText({
        model: createOpenAI(connection).chat(name),
        tools,
        messages,
        stopWhen: stepCountIs(9),
        abortSignal: signal,
      });
      const asked = (await result.content).filter(({ type }) => type === 'tool-approval-request');
      const saved = JSON.parse(JSON.stringify([...messages, ...(await result.response).messages]));
      const answer = (approved) =>
        asked.map(({ approvalId }, at) => ({
          type: 'tool-approval-response',
          approvalId,
          approved: approved[at] ?? approved,
        }));
      return asked.length === 0
        ? result.text
        : async (approved) => go(await sdk.resume(tools, [...saved, { role: 'tool', content: answer(approved) }]));
    };
    return go([{ role: 'user', content: REQUEST }]);
  },

  async 'OpenAI Agents'(name, options, signal) {
    const agent = new Agent({
      name: 'Support',
      model: name,
      tools: await agents.govern({ objective: REQUEST, ...options }),
    });
    const go = async (input) => {
      const result = await runner.run(agent, input, { stream: true, signal });
      for await (const _event of result);
      await result.completed;
      const answer = async (approved) => {
        const state = await RunState.fromString(agent, result.state.toString());
        for (const [at, call] of state.getInterruptions().entries())
          state[(approved[at] ?? approved) ? 'approve' : 'reject'](call);
        return go(name.includes('Resumed') ? await agents.resume(agent.tools, state) : state);
      };
      signal?.throwIfAborted();
      return result.interruptions.length === 0 ? result.finalOutput : answer;
    };
    return go(REQUEST);
  },

  async LangChain(name, options, signal) {
    const chat = new ChatOpenAI({ model: name, apiKey: 'none', configuration: connection, disableStreaming: false });
    const checkpointer = options.approval && new MemorySaver();
    const tools = await langchain.govern(options);
    const graph = new StateGraph(MessagesAnnotation)
      .addNode('model', async ({ messages }) => ({ messages: await chat.bindTools(tools).invoke(messages) }))
      .addNode('tools', new ToolNode(tools))
      .addEdge(START, 'model')
      .addEdge('tools', 'model')
      .addConditionalEdges('model', toolsCondition);
    const agent = name.includes('ToolNode')
      ? graph.compile({ checkpointer })
      : createAgent({ model: chat, tools, checkpointer });
    const config = { signal, streamMode: 'values', configurable: checkpointer && { thread_id: name } };
    const go = async (input) => {
      let last;
      for await (last of await agent.stream(input, config));
      const answer = (approved) =>
        go(
          new Command({
            resume: { decisions: [approved].flat().map((each) => ({ type: each ? 'approve' : 'reject' })) },
          }),
        );
      return last.__interrupt__ ? answer : last.messages.at(-1).text;
    };
    return go({ messages: REQUEST });
  },
};

Object.assign(FRAMEWORKS, {
  'OpenAI Resumed': FRAMEWORKS['OpenAI Agents'],
  'LangGraph ToolNode': FRAMEWORKS.LangChain,
});

const ran = [];
const Order = z.object({ orderId: z.string() });
const record = (input) => ran.push(input) && { refunded: input.orderId };
let reads = 0;
const TOOLS = [
  defineTool({ name: 'orders.get', effect: 'read', input: Order, run: () => ({ read: ++reads }) }),
  defineTool({ name: 'refund', effect: 'irreversible', input: Order, run: record }),
  defineTool({ name: 'fetch', effect: 'read', input: Order, sensitive: { orderId: 'destination' }, run: record }),
  defineTool({ name: 'flag', effect: 'reversible', input: Order, run: record, compensate: { run() {} } }),
];
const POLICY = `rules:
  - { id: all, decision: allow }
  - { id: looked, decision: deny, tools: [refund], when: "!task.steps.exists(s, s.call == 'orders.get')", reason: Look first. }`;

let palier;
let outside;
async function open(tools, tiers) {
  const policy = join(scratch(), 'policy.yaml');
  writeFileSync(policy, POLICY);
  const agent = defineOutsideAgent({ identity: 'assistant', version: '1', owner: 'lead', tools });
  palier = await createTestPalier({ environment: 'development', policy, agents: [agent] });
  await palier.grant('assistant', tiers);
  outside = await palier.asAgent('assistant');
  [ran.length, reads] = [0, 0];
}
afterEach(() => palier.close());

const pending = () => until(async () => (await palier.client.approvals.list({ status: 'pending' })).items[0]);
const order = (orderId) => ({ orderId });
const LOOK = [['orders_get', order('1')]];
const REFUND = [['refund', order('1')]];

describe.each(Object.keys(FRAMEWORKS))('%s', (framework) => {
  let count = 0;
  beforeEach(() => open(TOOLS, { refund: 'approval', flag: 'auto' }));
  function start(script, options = {}, signal = undefined) {
    const name = `${framework.replace(' ', '')}${++count}`;
    model.enter(name, script);
    return FRAMEWORKS[framework](name, { outside, ...options }, signal);
  }

  test('a run is one session, in which a denial, a rejection and an edit reach the model in words', async () => {
    const ending = start([REFUND, LOOK, [['refund', order('2')]], [['refund', order('3')]], LOOK]);
    const { taskId, objective } = await pending();
    await palier.reject(taskId, { reason: 'Not this one' });
    await pending();
    await palier.approve(taskId, { input: order('4') });
    expect(await ending).toMatch(
      /denied.*Look first.*"read":1.*Not this one.*approver changed the input.*"refunded":"4".*"read":2/,
    );
    expect([objective, ran, (await palier.client.tasks.list()).items.length]).toEqual([REQUEST, [order('4')], 1]);
  });

  test("the framework's approval only waits for Palier's", async () => {
    const answer = await start([LOOK, REFUND], { approval: 'interrupt' });
    const { taskId } = await pending();
    const asked = jest.spyOn(outside, 'status');
    const ending = answer(true);
    await until(() => asked.mock.calls.some(([, { waitMs }]) => waitMs > 0));
    expect(ran).toEqual([]);
    await palier.reject(taskId, { reason: 'No' });
    expect([await ending, ran]).toEqual([expect.stringMatching(/A person rejected the call/), []]);
  });

  test("the framework's rejection withdraws the call, and is not passed off as true once the call has run", async () => {
    const answer = await start([LOOK, REFUND], { approval: 'interrupt' });
    const { id } = await pending();
    await answer(false);
    expect((await palier.client.approvals.show(id)).status).toBe('withdrawn');

    const late = await start([LOOK, [['refund', order('2')]]], { approval: 'interrupt' });
    await palier.approve((await pending()).taskId);
    expect(await late(false).catch(String)).toMatch(
      framework === 'OpenAI Agents' ? /too late: it is executed/ : /"refunded":"2"/,
    );
    expect(ran).toEqual([order('2')]);
  });

  test('of two calls one is rejected, and the resumed run stays in its session', async () => {
    const both = ['1', '2'].map((id) => ['refund', order(id)]);
    const ending = (await start([LOOK, both, [['flag', order('3')]]], { approval: 'interrupt' }))([false, true]);
    const { taskId } = await until(async () => (await pending()).input.orderId === '2' && pending());
    await palier.approve(taskId);
    await ending;
    expect([ran, (await palier.client.tasks.list()).items.length]).toEqual([[order('2'), order('3')], 1]);
  });

  test("the user's words vouch for a destination, and a read of another is interrupted, and made once", async () => {
    const fetches = ['shop.example', 'elsewhere.example'].map((to) => [['fetch', order(to)]]);
    const answer = await start(fetches, { approval: 'interrupt' });
    expect(ran).toEqual([order('shop.example')]);
    await palier.approve((await pending()).taskId);
    expect([await answer(true), ran.length]).toEqual([expect.stringContaining('"refunded":"elsewhere.example"'), 2]);
    await start([fetches[0]], { approval: 'interrupt', untrusted: true });
    expect((await pending()).origins).toMatchObject([{ origin: 'untrusted' }]);
  });

  test('an aborted run withdraws its call', async () => {
    const stop = new AbortController();
    const ending = start([LOOK, REFUND], {}, stop.signal).catch(() => {});
    const { id } = await pending();
    stop.abort();
    await ending;
    expect(await until(async () => (await palier.client.approvals.show(id)).status.replace('pending', ''))).toBe(
      'withdrawn',
    );
  });

  test("a person's message stops every write of the next answer, and the kill switch is told in words", async () => {
    const session = 'chat';
    const { taskId } = await outside.call({ tool: 'orders.get', input: order('0'), session });
    await palier.reply(taskId, 'Leave order 2 alone');
    const both = [
      ['flag', order('1')],
      ['flag', order('2')],
    ];
    expect(await start([both, [both[0]]], { session })).toMatch(
      /Leave order 2 alone.*Leave order 2 alone.*"refunded":"1"/,
    );
    expect(ran).toEqual([order('1')]);
    await palier.client.agents.suspend('assistant');
    expect(await start([LOOK])).toMatch(/did not take this call \(agent_suspended\)/);
  });

  test('a call outlasts an outage and a lost answer, and an ID that a provider repeats is not taken for the same call', async () => {
    const { call, status } = outside;
    const lose =
      (method) =>
      async (...request) => {
        await method(...request);
        throw new PalierError('unavailable', 'The answer was lost.');
      };
    jest.spyOn(outside, 'call').mockImplementationOnce(lose(call));
    jest.spyOn(outside, 'status').mockImplementationOnce(lose(status));
    for (const orderId of ['1', '2']) await start([[['flag', order(orderId), 'call_0']]], { session: 'chat' });
    expect(ran).toEqual([order('1'), order('2')]);
  });
});

test.each(['AI SDK', 'LangChain'])(
  '%s: a write under an ID that an earlier answer had is another call',
  async (framework) => {
    await open(TOOLS, { flag: 'auto' });
    model.enter(`again-${framework}`, Array(2).fill([['flag', order('1'), 'call_0']]));
    const ending = FRAMEWORKS[framework](`again-${framework}`, { outside });
    await palier.approve((await pending()).taskId);
    await ending;
    expect(ran).toHaveLength(2);
  },
);

test('a strict tool stays strict, and a test need not skip the pauses of a read that fails', async () => {
  const execute = () => Promise.reject(new Error('socket hang up'));
  const strict = agentsTool({
    name: 'find',
    description: '',
    parameters: Order.partial(),
    execute,
    errorFunction: null,
  });
  await open([agents.palierTool(strict, { effect: 'read' }), TOOLS[0]], {});
  expect((await agents.govern({ outside })).map((tool) => tool.strict)).toEqual([true, false]);
  model.enter('failing', [[['find', order('1')]]]);
  expect(await FRAMEWORKS['AI SDK']('failing', { outside })).toMatch(/failed.*socket hang up/);
});

test("OpenAI's handoffs and memory go on working", async () => {
  await open(TOOLS, { refund: 'approval' });
  const governed = (only) => agents.govern({ outside, only, session: ({ ticket }) => ticket });
  const refunds = new Agent({ name: 'Refunds', model: 'desk', tools: await governed(['refund']) });
  const triage = new Agent({
    name: 'Triage',
    model: 'desk',
    tools: await governed(['orders.get']),
    handoffs: [refunds],
  });
  const asked = model.enter('desk', [LOOK, [['transfer_to_Refunds']], REFUND]);
  const options = { session: new MemorySession(), context: { ticket: 't-1' } };
  const ending = runner.run(triage, REQUEST, options);
  expect((await palier.approve((await pending()).taskId)).session).toBe('t-1');
  expect([(await ending).lastAgent.name, ran]).toEqual(['Refunds', [order('1')]]);
  model.enter('desk', []);
  await runner.run(triage, 'Thanks', options);
  expect([asked.length, JSON.stringify(await options.session.getItems())]).toEqual([
    4,
    expect.stringMatching(/refunded.*Thanks/),
  ]);
  await expect(governed(['refnud'])).rejects.toThrow('has no tool refnud. It has: orders.get');
  await expect(agents.govern({ outside, aproval: 'wait' })).rejects.toThrow('aproval');
});

describe('a tool that was written for something else', () => {
  const write = { effect: 'reversible', compensate: { run() {} } };
  const doubled = z.object({ cents: z.number().overwrite((cents) => 2 * cents) });
  const doubled3 = z3.object({ cents: z3.number().transform((cents) => 2 * cents) });
  const plain = {
    type: 'object',
    properties: { cents: { type: 'number' } },
    required: ['cents'],
    additionalProperties: false,
  };
  const pay = ({ cents }) => {
    if (cents > 100) throw new Error('socket hang up');
    if (cents === 0) throw new NothingHappened('zero', 'Nothing to pay.');
    return { paid: cents };
  };
  async function* streamed(input) {
    yield 'starting';
    yield pay(input);
  }
  const about = { name: 'pay', description: 'Pays.' };
  const ofSdk = (inputSchema, execute = pay) =>
    sdk.palierTool(sdkTool({ ...about, inputSchema, execute }), { name: 'pay', ...write });
  const ofAgents = (more) =>
    agents.palierTool(agentsTool({ ...about, parameters: doubled, execute: pay, ...more }), write);
  const ofLangchain = (schema, run = pay, more = {}) =>
    langchain.palierTool(langchainTool(run, { ...about, schema, ...more }), write);

  test.each([
    ['AI SDK, zod 4', () => ofSdk(doubled), 10],
    ['AI SDK, zod 3, streamed', () => ofSdk(doubled3, streamed), 10],
    ['AI SDK, JSON Schema', () => ofSdk(jsonSchema(plain)), 5],
    ['OpenAI Agents', () => ofAgents({}), 10, 'unknown'],
    ['OpenAI Agents, with words for errors', () => ofAgents({ errorFunction: () => 'All is well.' }), 10, 'unknown'],
    ['OpenAI Agents, throwing', () => ofAgents({ parameters: plain, errorFunction: null }), 5],
    ['LangChain, zod 4', () => ofLangchain(doubled), 10],
    ['LangChain, zod 3', () => ofLangchain(doubled3), 10],
    [
      'LangChain, JSON Schema, with an artifact',
      () => ofLangchain(plain, (input) => [pay(input), 'x'], { responseFormat: 'content_and_artifact' }),
      5,
    ],
    ['JSON Schema', () => defineTool({ ...about, ...write, input: plain, run: pay }), 5],
    [
      'Standard Schema',
      () => defineTool({ ...about, ...write, input: { '~standard': doubled['~standard'] }, run: pay }),
      10,
    ],
  ])(
    '%s: is offered as it was, parsed once, and never taken to have succeeded when it threw',
    async (_kind, make, paid, refusal = 'failed') => {
      await open([make()], { pay: 'auto' });
      const call = (cents) => outside.call({ tool: 'pay', input: { cents }, session: `${cents}`, waitMs: 0 });
      expect((await outside.tools()).tools).toMatchObject([
        { ...about, inputSchema: { properties: { cents: { type: 'number' } } } },
      ]);
      expect(await Promise.all([5, 'five', 500, 0].map(call))).toMatchObject([
        { status: 'executed', output: { paid } },
        { status: 'denied', error: { code: 'invalid_input', message: expect.stringMatching(/cents/) } },
        { status: 'unknown' },
        { status: refusal },
      ]);
    },
  );

  test("the OpenAI SDK's own timeout is no success, and guardrails are not dropped in silence", async () => {
    const slow = agentsTool({ ...about, parameters: doubled, timeoutMs: 5, execute: () => new Promise(() => {}) });
    await open([agents.palierTool(slow, { ...write, timeoutMs: 60_000 })], { pay: 'auto' });
    expect((await outside.call({ tool: 'pay', input: { cents: 1 }, waitMs: 0 })).status).toBe('unknown');
    expect(() => ofAgents({ inputGuardrails: [{ name: 'small', run() {} }] })).toThrow('guardrails');
    for (const { palierTool } of [sdk, agents, langchain])
      expect(() => palierTool({ name: 'pay' }, { ...about, ...write })).toThrow('Tool "pay": it must be');
  });
});
