import { z } from 'zod';
import { manifestOf } from '../../config/manifest.ts';
import { resolveSettings } from '../../config/settings.ts';
import { defineAgent, defineConfig, defineTool } from '../../index.ts';

const run = () => null;
const tool = (fields = {}) => ({ name: 'pay', effect: 'irreversible', input: z.object({}), run, ...fields });
const agent = (fields = {}) => ({
  identity: 'clerk',
  version: '1',
  owner: 'lead',
  tools: [tool()],
  decide: run,
  ...fields,
});
const model = { specificationVersion: 'v3', provider: 'vendor.chat', modelId: 'large', doGenerate: run };
const withModel = (fields = {}) => ({ decide: undefined, model, instructions: 'Help.', ...fields });
const fails = (define, field) =>
  expect(define).toThrow(expect.objectContaining({ code: 'invalid_config', message: expect.stringContaining(field) }));

test.each([
  [{ name: 'two words' }, 'name:'],
  [{ effect: 'write' }, 'effect:'],
  [{ input: { orderId: z.string() } }, 'input: must be a zod'],
  [{ input: { type: 'object', $ref: '#/nowhere' } }, 'input: '],
  [{ input: { '~standard': { validate() {} } } }, 'can give its JSON Schema'],
  [{ run: undefined }, 'run:'],
  [{ timeoutMs: 0 }, 'timeoutMs:'],
  [{ timeout: 5 }, '"timeout"'],
  [{ effect: 'reversible' }, 'compensate: is required'],
  [{ effect: 'draft' }, 'compensate: is required'],
  [{ effect: 'draft', compensate: run }, 'compensate:'],
  [{ compensate: { run } }, 'compensate: cannot'],
  [{ effect: 'draft', compensate: { run, settleMs: 1 } }, 'compensate.settleMs: needs a lookup'],
  [{ settleMs: 5 }, 'settleMs: needs a lookup'],
  [{ idempotent: true }, 'idempotent:'],
  [{ effect: 'read', verify: run }, 'verify: is for tools that write'],
  [{ quick: true }, 'quick:'],
])('a tool with %j fails, naming the field', (fields, field) => fails(() => defineTool(tool(fields)), field));

const toDate = { decode: (text) => new Date(text), encode: (date) => date.toISOString() };
test.each([
  [z.coerce.date(), 'input: a is a date'],
  [z.date().optional(), 'Use z.iso.datetime()'],
  [z.date().transform(String), 'a is a date'],
  [z.array(z.object({ n: z.coerce.bigint() })), 'a.*.n is a bigint'],
  [z.string().pipe(z.coerce.date()), 'a is a date'],
  [z.codec(z.string(), z.date(), toDate), 'a is a date'],
  [z.union([z.number(), z.coerce.date()]), 'a is a date'],
  [z.lazy(() => z.record(z.string(), z.set(z.string()))), 'a.* is a set'],
  [z.instanceof(URL), 'a is a class instance'],
])('an input that cannot be JSON is refused at once (%#)', (a, cause) =>
  fails(() => defineTool(tool({ input: z.object({ a }) })), cause),
);

test('an input that ends as JSON loads, also if it is recursive or names a later schema', () => {
  const input = z.object({
    at: z.coerce.date().transform((date) => date.toISOString()),
    either: z.union([z.string(), z.date()]),
    count: z.coerce.number(),
    any: z.json(),
    get children() {
      return z.array(input);
    },
  });
  expect(defineTool(tool({ input })).input).toBe(input);
  const early = defineTool(tool({ input: z.object({ a: z.lazy(() => later) }) }));
  const later = z.coerce.date();
  fails(() => defineAgent(agent({ tools: [early] })), 'a is a date');
});

test.each([
  [{ version: 3 }, 'version:'],
  [{ identity: 'a@b' }, 'identity:'],
  [{ owner: undefined }, 'owner: is required'],
  [{ decide: undefined }, 'decide:'],
  [{ tools: [tool(), tool()] }, 'tools[1]: pay is listed twice'],
  [{ limits: { maxSteps: 0 } }, 'limits.maxSteps:'],
  [{ limits: { maxStep: 1 } }, '"maxStep"'],
  [{ limits: { tokensPerDay: 1 } }, 'limits.tokensPerDay: is for an agent with a model'],
  [withModel({ model: 'vendor/large' }), "vendor's gateway"],
  [withModel({ model: run }), 'model: must be a language model'],
  [withModel({ model: { ...model, specificationVersion: 'v1' } }), 'AI SDK 6'],
  [withModel({ decide: run }), 'decide: cannot go with a model'],
  [withModel({ instructions: ' ' }), 'instructions: is required'],
  [withModel({ quick: true }), 'quick:'],
  [withModel({ modelSettings: { maxRetries: 2 } }), '"maxRetries"'],
])('an agent with %j fails, naming the field', (fields, field) => fails(() => defineAgent(agent(fields)), field));

test.each([
  [{ environment: undefined }, 'environment: is required'],
  [{ agents: [] }, 'agents:'],
  [{ agents: [agent(), agent()] }, 'agents[1]: clerk@1 is listed twice'],
  [{ agents: [agent({ tools: [tool({ effect: 'x' })] })] }, 'agents[0].tools[0].effect:'],
  [{ agents: [agent({ fallback: 'clerk' })] }, 'agents[0].fallback:'],
])('a config with %j fails, naming the field', (fields, field) =>
  fails(() => defineConfig({ environment: 'test', agents: [agent()], ...fields }), field),
);

test('the fingerprint does not depend on the order of tools', () => {
  const tools = [tool(), tool({ name: 'wire' })];
  expect(manifestOf(agent({ tools }), 'a').fingerprint).toBe(
    manifestOf(agent({ tools: tools.toReversed() }), 'b').fingerprint,
  );
});

test('an agent without a model keeps the fingerprint under which it was registered', () => {
  expect(manifestOf(agent(), 'a').fingerprint).toBe('4c5f371dd4ca26ea0d35c2422926496f');
});

test("a model's provider, ID and settings are part of the fingerprint, and its budgets are not", () => {
  const of = (fields) => manifestOf(defineAgent(agent(withModel(fields))), 'a').fingerprint;
  const changes = [
    {},
    { model: { ...model, provider: 'other' } },
    { model: { ...model, modelId: 'small' } },
    { modelSettings: { seed: 1 } },
  ];
  expect(new Set(changes.map(of)).size).toBe(changes.length);
  expect(of({ limits: { tokensPerTask: 5 } })).toBe(of({}));
});

test('an agent with a model can be copied as a new version', () => {
  const first = defineAgent(agent(withModel()));
  expect(defineConfig({ environment: 'test', agents: [first, { ...first, version: '2' }] }).agents).toHaveLength(2);
});

test('settings that are absent or weak are refused by name', () => {
  fails(() => resolveSettings({}), 'PALIER_DATABASE_URL');
  fails(() => resolveSettings({ databaseUrl: 'sqlite:x', secretKey: 'short' }), 'PALIER_SECRET_KEY');
});
