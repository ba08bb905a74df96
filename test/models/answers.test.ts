import { z } from 'zod';
import { rehearse } from './rehearse.ts';
import { calls, finish, lastWords, resultsIn, use, useStandIn } from './stand-in.ts';

const standIn = await useStandIn();
const CALL = '{"name":"pay","arguments":{"to":"a"}}';
const paid = [{ call: 'pay', input: { to: 'a' } }, { done: 'Done.' }];
const afterwardsPays = (model, answer, options?) =>
  rehearse(standIn, model, [answer, calls(use('pay', { to: 'a' }))], options);

test.each([
  `<tool_call>${CALL}</tool_call>`,
  `I will pay now.\n<tool_call>\n{"name": "pay", "argum`,
  '<tool_call>wire\n<arg_key>to</arg_key><arg_value>a</arg_value></tool_call>',
  'Paying.\n<tool_call>',
  CALL,
  `[${CALL}]`,
  `\`\`\`json\n${CALL}\n\`\`\``,
  `Let me do that:\n\`\`\`\n${CALL}\n\`\`\`\nDone!`,
  "{'parameters': {'to': 'a'}, 'name': 'functions.pay'}",
  '{"name":"pay"}',
  'First this: {"name": "invented", "arguments": {}}',
  '{"name":"invented","arguments":{}}',
  '{"name":"task_finish","arguments":{"output":"Paid."}}',
  '{"tool":"pay","to":"a"}',
  '{"pay":{"to":"a"}}',
  '{"type":"tool_use","id":"1","name":"pay","input":{"to":"a"}}',
  '{"tool_calls":[{"function":{"name":"invented","arguments":"{}"}}]}',
  '{"action":"pay","action_input":{"to":"a"}}',
  'name: pay\narguments:\n  to: a',
  '[TOOL_CALLS]pay[ARGS]{"to":"a"}',
  '<|python_tag|>pay.call(to="a")',
  '<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>pay',
  '<|channel|>commentary to=functions.pay <|message|>{"to":"a"}',
  '<function=pay>{"to":"a"}</function>',
  '<function_calls>\n<invoke name="pay">',
  '<pay>\n<to>a</to>\n</pay>',
  '[pay(to="a")]',
  'pay({\n"to": "a"\n})',
  'pay{"to":"a"}',
  '```tool_code\nprint(default_api.pay(to="a"))\n```',
  'Thought: it is due.\nAction: pay\nAction Input: a',
])('the text %j is asked for again', async (text) => {
  const { decisions, asked } = await afterwardsPays('openai', { text });
  expect(decisions).toEqual(paid);
  expect(lastWords(asked[1])).toContain('a tool call written as text');
});

test.each([
  'I used pay (twice), and both went through.',
  'pay(to="a") was denied, so nothing is owed.',
  'The log shows a <tool_call> tag that was never closed.',
  '{"name":"Ada","input":"a form"}',
  '{"action":"pay","amount":5}',
  '{"tool_calls":3}',
  'Name: Ada\nAction: none',
])('the text %j is an output', async (text) => {
  expect((await rehearse(standIn, 'openai', [{ text }])).decisions).toEqual([{ done: text }]);
});

test('a written call is no output even where it fits the schema, and task_finish can give any output', async () => {
  const output = z.object({ name: z.string() });
  const described = { text: '{"name":"sqrt","parameters":["x"]}' };
  const ends = async (script, agent) => (await rehearse(standIn, 'openai', script, { agent })).decisions;
  expect(await ends([{ text: CALL }, { text: '{"name":"Ada"}' }], { output })).toEqual([{ done: { name: 'Ada' } }]);
  expect(await ends([described], { output })).toEqual([{ done: { name: 'sqrt' } }]);
  expect(await ends([finish(CALL)], {})).toEqual([{ done: CALL }]);
});

test('a reported failure may quote a call', async () => {
  const { decisions } = await rehearse(standIn, 'openai', [{ text: `FAILURE: denied ${CALL}` }]);
  expect(decisions).toEqual([{ fail: 'denied', detail: CALL }]);
});

test('task_finish does not end a task beside a written call', async () => {
  const { decisions, asked } = await afterwardsPays('openai', {
    text: `<tool_call>${CALL}</tool_call>`,
    ...finish('Paid.'),
  });
  expect(decisions).toEqual(paid);
  expect(resultsIn(asked[1])[0].note).toContain('written as text');
});

test.each([
  ['openai', { reason: 'tool_calls' }, 'announced a call'],
  ['openai', { reason: 'function_call' }, 'announced a call'],
  ['openai', { reason: 'tool_use' }, 'announced a call'],
  ['anthropic', { reason: 'tool_use' }, 'announced a call'],
  ['responses', { phase: 'commentary' }, 'announced a call'],
  ['responses', { fields: { status: 'incomplete' } }, 'cut off'],
  ['openai', { fields: { error: { message: 'The upstream went away.' } } }, 'cut off'],
])('through %s, words that end with %j are asked for again', async (model, ending, told) => {
  const { decisions, asked } = await afterwardsPays(model, { text: 'I will pay now.', ...ending });
  expect(decisions).toEqual(paid);
  expect(lastWords(asked[1])).toContain(told);
});

test('a model that only ever writes its calls is stopped', async () => {
  await expect(rehearse(standIn, 'openai', () => ({ text: CALL }))).rejects.toThrow(/3 unusable.*written as text/);
});

test.each([' ', '\n', '{', '<tool_call ', 'pay(', '}  ', 'Action:\n', 'a'])(
  'a long run of %j is read in good time',
  async (unit) => {
    const started = process.cpuUsage();
    await rehearse(standIn, 'openai', [{ text: `x${unit.repeat(300_000 / unit.length)}x` }]);
    expect(process.cpuUsage(started).user).toBeLessThan(3_000_000);
  },
);

test.each([
  ['<think>I should pay.</think>\n', 'Done.'],
  ['<thinking>I should', 'Done.'],
  ['<think>It is paid.</think>Paid.', '<think>It is paid.</think>Paid.'],
])('reasoning as text, %j, ends a task only with an answer after it', async (text, done) => {
  expect((await rehearse(standIn, 'openai', [{ text }])).decisions).toMatchObject([{ done }]);
});

test.each([
  ['Which order do you mean?', true],
  ['I found two. **Which one is it?** Tell me its number.', true],
  ['どの注文ですか？', true],
  ['It is paid. See https://shop.test/orders?id=1 for the receipt.', false],
  ['{"answer":"Why not? It is paid."}', false],
  ['<think>Is it paid? Yes.</think>It is paid.', false],
])('with plainQuestions, %j waits for a reply: %s', async (text, isAsked) => {
  const decisionWith = async (agent) => (await rehearse(standIn, 'openai', [{ text }], { agent })).decisions[0];
  expect(await decisionWith({ plainQuestions: true })).toEqual(isAsked ? { ask: text } : { done: text });
  expect(await decisionWith({})).toEqual({ done: text });
});
