import { outputOf } from '../../devtools/replay/playback.ts';
import { readRuns } from '../../devtools/replay/runs.ts';
import { surveyRuns } from '../../devtools/replay/survey.ts';
import { writers } from './formats.ts';
import { jsonLines, useFolder } from './samples.ts';

const folder = useFolder();
const FORMATS = /Replay reads Palier's own runs, .* and Claude Code transcripts\./;

/** The calls of each run, as `[tool, args, output, isError]`. */
async function callsIn(content) {
  const runs = [];
  const file = folder.file('log.json', typeof content === 'string' ? content : JSON.stringify(content));
  for await (const { calls } of readRuns([file]))
    runs.push(calls.map(({ tool, args, result, isError }) => [tool, args, outputOf(result), isError]));
  return runs;
}

describe.each(Object.entries(writers()))('%s', (_name, write) => {
  test.each([
    ['IDs of their own', ['a', 'b', 'c']],
    ['the same ID', ['call_0', 'call_0', 'call_0']],
    ['empty IDs', ['', '', '']],
  ])('calls with %s keep their own input and result', async (_ids, [first, second, third]) => {
    const calls = [
      { id: first, tool: 'pay', args: { to: 'a' }, result: { paid: 'a' }, isError: false },
      { id: second, tool: 'pay', args: { to: 'b' }, result: { error: 'No funds' }, isError: true },
      { id: third, tool: 'look', args: {}, result: [1], isError: false },
    ];
    expect(await callsIn(write(calls))).toEqual([calls.map(({ id: _id, ...call }) => Object.values(call))]);
  });

  test("the user's words, if it has any, come before the first call, and no result is taken for them", async () => {
    const content = write(
      ['a', 'b'].map((id) => ({ id, tool: 'look', args: {}, result: 'Not the user', isError: false })),
    );
    const text = typeof content === 'string' ? content : JSON.stringify(content);
    const { value: run } = await readRuns([folder.file('log.json', text)]).next();
    expect(run.calls.map(({ user }) => user)).toEqual([
      text.includes('Refund it.') ? ['Refund it.'] : undefined,
      undefined,
    ]);
  });
});

test('results that share an ID and come out of order go by their tool', async () => {
  const part = (type, toolName, more = {}) => ({ type, toolCallId: '', toolName, ...more });
  const results = ['pay', 'look'].map((tool) => part('tool-result', tool, { result: `of ${tool}` }));
  const log = [
    { role: 'assistant', content: [part('tool-call', 'look'), part('tool-call', 'pay')] },
    { role: 'tool', content: results },
  ];
  expect(await callsIn(log)).toEqual([['look', 'pay'].map((tool) => [tool, {}, `of ${tool}`, false])]);
});

test("the Responses API's other kinds of call are read", async () => {
  const output = [
    { type: 'custom_tool_call', call_id: 'a', name: 'sql', input: 'select 1' },
    { type: 'custom_tool_call_output', call_id: 'a', output: [{ type: 'input_text', text: 'one row' }] },
    { type: 'mcp_call', id: 'b', name: 'pay', arguments: '{"to":"a"}', output: null, error: 'Closed' },
    { type: 'shell_call', call_id: 'c', action: { commands: ['ls'] } },
  ];
  expect(await callsIn({ object: 'response', output })).toEqual([
    [
      ['sql', { input: 'select 1' }, 'one row', false],
      ['pay', { to: 'a' }, 'Closed', true],
      ['shell', { commands: ['ls'] }, null, false],
    ],
  ]);
});

test('a UI part that was denied failed, and one that was still being written is no call', async () => {
  const parts = ['input-streaming', 'approval-requested', 'output-denied'].map((state) => ({
    type: 'tool-pay',
    toolCallId: 'a',
    state,
    input: { state },
  }));
  expect(await callsIn([{ role: 'assistant', parts }])).toEqual([
    [
      ['pay', { state: 'approval-requested' }, null, false],
      ['pay', { state: 'output-denied' }, 'The call was denied.', true],
    ],
  ]);
});

test("LangChain's invalid calls, and those in the provider's wording alone, are read", async () => {
  const older = { tool_calls: [{ id: 'b', function: { name: 'look', arguments: '{"at":1}' } }] };
  const messages = [
    { type: 'ai', content: '', tool_calls: [], invalid_tool_calls: [{ id: 'a', name: 'pay', args: '{"to":' }] },
    { type: 'AIMessageChunk', content: '', additional_kwargs: older },
  ];
  expect(await callsIn({ values: { messages } })).toEqual([
    [
      ['pay', '{"to":', null, false],
      ['look', { at: 1 }, null, false],
    ],
  ]);
});

test("each session and each subagent of Claude Code's is a run", async () => {
  const asks = (name, more) => ({
    type: 'assistant',
    message: { content: [{ type: 'tool_use', id: name, name }] },
    ...more,
  });
  const lines = [
    asks('Task', { sessionId: 'one' }),
    asks('Grep', { sessionId: 'one', isSidechain: true, agentId: 'x' }),
    asks('Edit', { sessionId: 'one' }),
    asks('Bash', { session_id: 'two', parent_tool_use_id: null }),
  ];
  for (const log of [jsonLines(lines), lines])
    expect((await callsIn(log)).map((calls) => calls.map(([tool]) => tool))).toEqual([
      ['Task', 'Edit'],
      ['Grep'],
      ['Bash'],
    ]);
});

describe('spans', () => {
  let count = 0;
  const span = (fields, more = {}) => ({
    traceId: 't',
    spanId: `s${++count}`,
    startTimeUnixNano: count,
    attributes: Object.entries(fields).map(([key, value]) => ({
      key,
      value: typeof value === 'string' ? { stringValue: value } : value,
    })),
    ...more,
  });
  const tool = (name, fields, more?) =>
    span({ 'gen_ai.operation.name': 'execute_tool', 'gen_ai.tool.name': name, ...fields }, more);
  const otlp = (...spans) => ({ resourceSpans: [{ scopeSpans: [{ spans }] }] });
  const asking = (id) => ({
    'gen_ai.operation.name': 'chat',
    'gen_ai.output.messages': JSON.stringify([
      { parts: [{ type: 'tool_call', id, name: 'pay', arguments: { to: id } }] },
    ]),
  });

  test("a call is counted once, and takes what its span lacks from the model's", async () => {
    const [chat, outer] = [span(asking('a')), tool('pay', { 'gen_ai.tool.call.id': 'a', 'error.type': 'Timeout' })];
    const inner = [
      span(asking('a'), { parentSpanId: chat.spanId }),
      tool('pay', { 'gen_ai.tool.call.id': 'a' }, { parentSpanId: outer.spanId }),
    ];
    expect(
      await callsIn(otlp(chat, outer, ...inner, span(asking('b')), span({ 'http.route': '/' }, { traceId: 'other' }))),
    ).toEqual([
      [
        ['pay', { to: 'a' }, 'Timeout', true],
        ['pay', { to: 'b' }, null, false],
      ],
    ]);
  });

  test("a span with another ID than the model's, and blanked content, is the same call", async () => {
    const blank = {
      'gen_ai.tool.call.id': 'own-1',
      'gcp.vertex.agent.tool_call_args': '{}',
      'gcp.vertex.agent.tool_response': '{}',
    };
    expect(await callsIn(otlp(span(asking('a')), tool('pay', blank)))).toEqual([[['pay', { to: 'a' }, null, false]]]);
    await expect(callsIn(otlp(tool('pay', blank)))).rejects.toThrow('does not record the arguments');
  });

  test('messages that are spelt out in numbered attributes give their calls, in order, with their results', async () => {
    const calls = [10, 2].flatMap((at) =>
      Object.entries({ id: `c${at}`, name: 'pay', arguments: `{"to":${at}}` }).map(([field, value]) => [
        `gen_ai.completion.0.tool_calls.${at}.${field}`,
        value,
      ]),
    );
    const first = span({ 'llm.request.type': 'chat', ...Object.fromEntries(calls) });
    const second = span({
      'llm.request.type': 'chat',
      'gen_ai.prompt.0.role': 'assistant',
      'gen_ai.prompt.1.role': 'tool',
      'gen_ai.prompt.1.tool_call_id': 'c10',
      'gen_ai.prompt.1.content': 'paid',
      'gen_ai.completion.0.content': 'Done.',
    });
    expect(await callsIn(otlp(first, second))).toEqual([
      [
        ['pay', { to: 2 }, null, false],
        ['pay', { to: 10 }, 'paid', false],
      ],
    ]);
  });

  test('the traces of one conversation are one run', async () => {
    const turn = (id) => span({ ...asking(id), 'gen_ai.conversation.id': 'talk' }, { traceId: id });
    const [first, second] = [turn('a'), turn('b')];
    expect(await callsIn(otlp(second, first))).toEqual([['a', 'b'].map((to) => ['pay', { to }, null, false])]);
  });

  test('each trace is a run, and structured values keep their digits', async () => {
    const ids = (intValue) => ({
      kvlistValue: { values: [{ key: 'ids', value: { arrayValue: { values: [{ intValue }] } } }] },
    });
    const call = (traceId, id) =>
      tool('pay', { 'gen_ai.tool.call.arguments': ids(id), 'gen_ai.tool.call.result': ids(id) }, { traceId });
    expect(await callsIn(otlp(call('x', '7'), call('y', '1234567890123456789')))).toEqual([
      [['pay', { ids: [7] }, { ids: [7] }, false]],
      [['pay', '{"ids":[1234567890123456789]}', { ids: ['1234567890123456789'] }, false]],
    ]);
  });

  test.each([
    [tool('pay', {}), /log\.json: The span s\d+ does not record the arguments/],
    [span({ 'gen_ai.operation.name': 'chat', 'gen_ai.output.messages': '[{"parts":' }), /may have been cut short/],
  ])('bad span %# is refused rather than replayed with less', (bad, cause) =>
    expect(callsIn(otlp(bad))).rejects.toThrow(cause),
  );
});

test.each([
  { type: 'image', source: { type: 'base64', media_type: 'image/png', data: 'AAAA' } },
  { type: 'image', mimeType: 'image/png', data: 'AAAA' },
  { type: 'image-data', mediaType: 'image/png', data: 'AAAA' },
  { type: 'input_image', image_url: 'data:image/png;base64,AAAA' },
  { type: 'image_url', image_url: { url: 'data:image/png;base64,AAAA' } },
])('the image %j in a result becomes a placeholder', (image) => {
  const others = [
    { type: 'text', text: 'A chart' },
    { type: 'file', name: 'a.png', data: 'kept' },
  ];
  const shown = [...others, { type: 'text', text: '[image/png, 3 bytes, left out]' }];
  expect(outputOf([...others, image])).toEqual(shown);
  expect(outputOf(JSON.stringify({ content: [...others, image] }))).toEqual({ content: shown });
});

test.each([
  ['Gemini', { contents: [{ role: 'model', parts: [{ functionCall: { name: 'pay' } }] }] }],
  ['Bedrock Converse', [{ role: 'assistant', content: [{ toolUse: { name: 'pay' } }] }]],
  ['Pydantic AI', [{ kind: 'response', parts: [{ part_kind: 'tool-call', tool_name: 'pay' }] }]],
  ['ShareGPT', { conversations: [{ from: 'function_call', value: '{"name":"pay"}' }] }],
  ['Jaeger', { data: [{ traceID: 'a', spans: [] }] }],
  ['events', jsonLines([{ type: 'session_meta', payload: {} }])],
  ['steps of another shape', { steps: [{ action: 'pay' }] }],
  ['a labelled trajectory', { task_id: 1, trajectory: [{ action: 'pay' }] }],
  ['calls in text', [{ role: 'assistant', content: '<tool_call>{"name":"pay"}</tool_call>' }]],
  ['spans of no model', { resourceSpans: [] }],
  ['CSV', 'tool,args\npay,{}\n'],
])('a log of %s is refused, with the formats that are read', async (_name, log) => {
  const file = folder.file('other.json', typeof log === 'string' ? log : JSON.stringify(log));
  await expect(surveyRuns(readRuns([file]))).rejects.toThrow(FORMATS);
});

test('the command refuses a log with no call, and otherwise names what it could not replay', async () => {
  const talk = folder.file('talk.json', JSON.stringify([{ role: 'user', content: 'Hello' }]));
  expect(await folder.palier('replay', talk)).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining(`No tool call was found in ${talk}`),
  });

  const long = folder.file('long.jsonl', '{"steps":[{"tool":"delete","args":{"id":1234567890123456789}}]}');
  const { code, stdout } = await folder.palier('replay', talk, long, '--approve', 'all');
  expect(code).toBe(0);
  expect(stdout).toContain(`No tool call was found in ${talk}.`);
  expect(stdout).toContain(
    `a number that cannot be held exactly, and should be sent as text: 1, first at ${long}:1, step 0.`,
  );
  expect(stdout).toContain('invalid_input');
});
