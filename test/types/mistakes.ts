// Compiled against the built package by types.test.ts, and never run. Each marked line must fail to compile.
import {
  type Answer,
  type Client,
  createClient,
  defineAgent,
  defineConfig,
  defineOutsideAgent,
  defineTool,
  httpTool,
  type Json,
  type TypedContext,
  teamTools,
} from 'palier';
import { z } from 'zod';

const input = z.object({ orderId: z.string() });
const run = () => null;
const getOrder = defineTool({ name: 'get_order', effect: 'read', input, run });
const http = { baseUrl: 'https://shop.test', method: 'POST', path: '/refunds', input } as const;

// @ts-expect-error
defineTool({ name: 'flag', effect: 'reversible', input, run });
// @ts-expect-error
httpTool({ ...http, name: 'note', effect: 'draft' });
// @ts-expect-error
defineTool({ name: 'look', effect: 'read', input, run, timeoutMillis: 5 });

const refund = httpTool({
  ...http,
  name: 'refund',
  effect: 'reversible',
  output: z.object({ refundId: z.string() }),
  // @ts-expect-error
  verify: (_input, { output }) => output.refundID === '',
  compensate: { run: ({ orderId }, { output }) => orderId + output.refundId.trim() },
});

const who = { version: '1', owner: 'lead' } as const;
const output = z.object({ refunded: z.boolean(), reason: z.enum(['late', 'lost']).optional() });

// @ts-expect-error
defineAgent({ ...who, identity: 'a', tools: [getOrder, refund], decide: () => ({ call: 'get_ordr' }) });
defineAgent({
  ...who,
  identity: 'a',
  tools: [getOrder, teamTools.listTasks()],
  // @ts-expect-error
  async decide({ steps }) {
    if (steps.length > 1) return { call: 'list_tasks' };
    return steps.length > 0 ? { done: null } : { call: 'get_ordr', input: {} };
  },
});
// @ts-expect-error
defineAgent({ ...who, identity: 'a', tools: [], output, decide: () => ({ done: { refunded: 'yes' } }) });
// @ts-expect-error
defineAgent({ ...who, identity: 'a', tools: [], output, decide: () => ({ done: { refundd: true } }) });
// @ts-expect-error
defineAgent({ ...who, identity: 'a', tools: [], output, decide: () => ({ done: { refunded: true, reason: 'lat' } }) });
// @ts-expect-error
defineAgent({ ...who, identity: 'a', tools: [], output, decide: () => ({ done: 'Refunded.' }) });
// @ts-expect-error
defineAgent({ ...who, identity: 'a', tools: [], output, decide: ({ steps }) => ({ done: steps.length }) });
// @ts-expect-error
defineAgent({ ...who, identity: 'a', tools: [], output: z.array(z.number()), decide: () => ({ done: ['1'] }) });
// @ts-expect-error
defineAgent({ ...who, identity: 'a', tools: [], input, decide: ({ input }) => ({ done: input.ordrId }) });

const support = defineAgent({
  ...who,
  identity: 'support',
  tools: [getOrder, refund],
  input: input.extend({ note: z.string().optional() }),
  output,
  decide: ({ input, steps }) =>
    steps.length === 0 ? { call: 'get_order', input: { orderId: input.orderId } } : { done: { refunded: true } },
});
defineAgent({
  ...who,
  identity: 'a',
  tools: [],
  decide: ({ state }: TypedContext<Json, { tries: number }>) => ({
    ask: 'Again?',
    state: { tries: (state?.tries ?? 0) + 1 },
  }),
});
const other = defineAgent({ ...who, identity: 'other', tools: [], output: z.number(), decide: () => ({ done: 1 }) });
const visitor = defineOutsideAgent({ ...who, identity: 'visitor', tools: [getOrder] });
export const config = defineConfig({ environment: 'development', agents: [support, other, visitor] });

export const client = await createClient<typeof config>();
export const plain: Client = client;
const { tasks, keys } = client;
const objective = 'Refund it';
// @ts-expect-error
await tasks.start({ agent: 'suport', objective, input: { orderId: '1' } });
// @ts-expect-error
await tasks.start({ agent: 'visitor', objective });
// @ts-expect-error
await tasks.start({ agent: 'support', objective, input: { ordrId: '1' } });
// @ts-expect-error
await tasks.start({ agent: 'support', objective, input: { orderId: '1', noet: '' } });
// @ts-expect-error
await tasks.start({ agent: 'support', objective });

const task = await tasks.start({ agent: 'support@1', objective, input: { orderId: '1' } });
export const refunded: boolean | undefined = (await tasks.wait(task.id)).output?.refunded;
// @ts-expect-error
task.output?.refundd;
export const count: number | undefined = (await tasks.start({ agent: 'other', objective })).output;
export const either: number | { refunded: boolean } | undefined = (await tasks.show('any')).output;
export const key: Answer<'keys', 'create'> = await keys.create({ subject: 'a', roles: ['starter'] });
