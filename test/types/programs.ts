// Programs that compiled before a config had types, and must go on doing so. They are compiled, and never run.
import {
  type Agent,
  type Client,
  type Config,
  createClient,
  type DecideContext,
  type Decision,
  defineAgent,
  defineConfig,
  defineTool,
  httpTool,
  type Tool,
} from 'palier';
import { z } from 'zod';

const input = z.object({ orderId: z.string() });
const run = () => null;
const who = { identity: 'a', version: '1', owner: 'lead' };
const named = (name: string) => defineTool({ name, effect: 'read', input, run });
const first = defineTool({ name: 'first', effect: 'read', input, run });
const second = defineTool({ name: 'second', effect: 'read', input, run });
const output = z.object({ status: z.enum(['ok', 'no']), lines: z.array(z.number()), note: z.string().optional() });
declare const text: string;
declare const effect: Tool['effect'];
declare const undo: Pick<Tool<{ orderId: string }>, 'compensate'>;
declare function ask<Answer>(): Promise<Answer>;

// Effects that are not known, and undos that come from elsewhere.
defineTool({ name: 'a', effect, input, run });
defineTool({ name: 'a', effect: 'reversible', input, run, ...undo });
defineTool({ name: 'a', effect: 'reversible', input, run, compensate: text ? { run } : undefined });
defineTool<{ orderId: string }>({ name: 'a', effect: 'reversible', input, run, ...undo });
export const ofEffect = <Kind extends Tool['effect']>(kind: Kind) =>
  defineTool({ name: 'a', effect: kind, input, run });
export const ofSchema = <Input>(schema: z.ZodType<Input>) =>
  defineTool({ name: 'a', effect: 'read', input: schema, run: (given) => given });
export const again = <Given extends Tool>(tool: Given): Tool => defineTool(tool);

// An HTTP tool with no schema, with one of no known type, and with types of its own.
const http = {
  name: 'h',
  baseUrl: 'https://shop.test',
  method: 'POST',
  path: '/',
  input,
  effect: 'irreversible',
} as const;
httpTool({ ...http, verify: (_input, { output }) => output.anything });
httpTool({ ...http, output: output as z.ZodType, verify: (_input, { output }) => output.anything });
httpTool<{ orderId: string }, undefined, { id: 1 }>({ ...http, output, verify: (_input, { output }) => output.id > 0 });

export const posting = <Answer>(isDone: (answer: Answer) => boolean): Tool<{ orderId: string }, undefined, Answer> =>
  httpTool<{ orderId: string }, undefined, Answer>({ ...http, verify: (_input, { output }) => isDone(output) });
httpTool({ ...http, verify: (_input, { output }: { output: { id: number } }) => output.id > 0 });

// Lists that grow, variables that change, and tools that are renamed.
const list = [first];
list.push(second);
defineAgent({ ...who, tools: list, decide: () => ({ call: 'second' }) });
defineAgent({ ...who, tools: [...list, first], decide: () => ({ call: 'second' }) });
defineAgent({ ...who, tools: [first, named('third')], decide: () => ({ call: 'third' }) });
defineAgent({ ...who, tools: [{ ...first, name: 'renamed' }], decide: () => ({ call: 'renamed' }) });
defineAgent({ ...who, tools: text ? [first] : [first, second], decide: () => ({ call: 'second' }) });
defineAgent({
  ...who,
  tools: [defineTool({ name: 'inline', effect: 'read', input, run: ({ orderId }) => orderId })],
  decide: () => ({ call: 'inline' }),
});
export let tool = first;
tool = second;
tool.name = text;

// Decisions whose names and outputs are not known.
const decide = (_context: DecideContext): Decision => ({ call: text });
defineAgent({ ...who, tools: [first], output, decide });
defineAgent({ ...who, tools: [first], decide: () => ({ call: `get_${text}` }) });
defineAgent({ ...who, tools: [first], decide: () => ask() });
defineAgent({ ...who, tools: [first], decide: () => JSON.parse(text) });
defineAgent({ ...who, tools: [], output, decide: ({ steps }) => ({ done: steps[0]?.output }) });
defineAgent({ ...who, tools: [], output, decide: ({ input }) => ({ done: { status: text, lines: input, more: 1 } }) });
defineAgent({ ...who, tools: [], output, decide: () => ({ done: { status: 'ok', lines: [] }, accept: ['child'] }) });
defineAgent({ ...who, tools: [], output, decide: () => ({ done: {} as Record<string, unknown> }) });
defineAgent({ ...who, tools: [], output, decide: () => ({ done: {} as object }) });
defineAgent({ ...who, tools: [], output, decide: () => (text ? { done: 'FAILURE: not_found' } : { done: text }) });
defineAgent({ ...who, tools: [], output: z.string().transform(Number), decide: () => ({ done: '1' }) });
defineAgent({ ...who, tools: [], output: z.tuple([z.string(), z.number()]), decide: () => ({ done: ['a', 1] }) });
defineAgent({ ...who, tools: [], output: z.json(), decide: ({ input }) => ({ done: { input, list: [input] } }) });
defineAgent({ ...who, tools: [], output: z.object({}), decide: () => ({ done: { more: 1 } }) });
defineAgent({
  ...who,
  tools: [],
  decide: () => {
    throw new Error(text);
  },
});
export const giving = <Value>(schema: z.ZodType<Value>, done: Value) =>
  defineAgent({ ...who, tools: [], output: schema, decide: () => ({ done }) });
export const using = <Tools extends Tool[]>(tools: Tools) =>
  defineAgent({ ...who, tools, decide: () => ({ call: 'any' }) });
export const calling = <Name extends string>(call: Name) =>
  defineAgent({ ...who, tools: [first], decide: () => ({ call }) });

export let agent = defineAgent({ ...who, identity: 'one', tools: [], decide });
agent = defineAgent({ ...who, identity: 'two', tools: [first], output, decide });
agent.tools.push(second);
export const vary = (fields: Partial<Agent>): Agent => defineAgent({ ...agent, ...fields });
export const redefine = (given: Parameters<typeof defineAgent>[0]): Agent => defineAgent(given);
export const config = defineConfig({ environment: 'development', agents: [agent] });
config.agents.push(vary({}));
export const plain: Config = defineConfig(config as Config);

export const client: Client = await createClient();
export const same: Awaited<ReturnType<typeof createClient>> = client;
await same.tasks.start({ agent: text, objective: text, input: 1 });

// Agents made from agents, wrappers, enums and outputs that contain themselves.
defineAgent({ ...agent, version: '2', decide: (context) => agent.decide(context) });
export const wrap = (definition: Parameters<typeof defineTool>[0]): Tool => definition;
defineTool({
  name: 'a',
  effect: 'read',
  input,
  run(given) {
    return this.input.parse(given);
  },
});
declare enum Names {
  First = 'first',
}
defineAgent({
  ...who,
  tools: [defineTool({ name: Names.First, effect: 'read', input, run })],
  decide: () => ({ call: 'first' }),
});
defineAgent({ ...who, tools: [first], decide: () => ({ call: Names.First }) });
interface Tree {
  name: string;
  kids: Tree[];
}
interface Row {
  name: string | null;
  kids: Row[];
}
declare const tree: z.ZodType<Tree, Tree>;
declare const row: Row;
defineAgent({ ...who, tools: [], output: tree, decide: () => ({ done: row }) });
