import { readFileSync } from 'node:fs';
import { loadCatalogue } from '../../devtools/replay/catalogue.ts';
import { ExpectedWrites } from '../../devtools/replay/ground-truth.ts';
import { outputOf } from '../../devtools/replay/playback.ts';
import { readRuns, toolNameFor } from '../../devtools/replay/runs.ts';
import { surveyRuns } from '../../devtools/replay/survey.ts';
import { Name } from '../../domain/words.ts';
import { jsonLines, ROOT, read, useFolder, write } from './samples.ts';

const folder = useFolder();
// The second character's UTF-16 bytes, with its neighbours', hold those of a newline. The result spans several chunks.
const RUNS = [
  { task_id: 1, steps: [read('look', { text: '\u0100\u0a05\u0100' }, 'é'.repeat(100_000))] },
  { task_id: 1, trial: 2, ground_truth: [], steps: [write('pay')] },
];
const CLEAN = jsonLines(RUNS);

async function runsIn(content) {
  const runs = [];
  for await (const { source: _source, ...run } of readRuns([folder.file('runs.jsonl', content)])) runs.push(run);
  return runs;
}

describe('run files', () => {
  test.each([
    ['a byte order mark', `\uFEFF${CLEAN}`],
    ['a byte order mark on each line', CLEAN.replace(/^\{/gm, '\uFEFF{')],
    ['CRLF and blank lines', `\r\n${CLEAN.replaceAll('\n', '\r\n \r\n')}`],
    ['no last newline', CLEAN.trimEnd()],
    ['UTF-16LE', Buffer.from(`\uFEFF${CLEAN}`, 'utf16le')],
    ['UTF-16BE', Buffer.from(`\uFEFF${CLEAN}`, 'utf16le').swap16()],
  ])('one with %s reads as a clean one', async (_name, content) => {
    const runs = await runsIn(content);
    expect(runs.map((run) => run.calls[0].result)).toEqual(RUNS.map((run) => run.steps[0].result));
    expect(runs).toEqual(await runsIn(CLEAN));
  });

  test.each([
    ['{"task_id": 3, "steps": [', 'is not valid JSON'],
    ['[]', 'is not a run'],
    ['{"request": {}}', 'neither "steps" nor "task_id"'],
    ['{"steps": [{"args": {}}]}', 'steps[0].tool: is required'],
    ['{"steps": [{"tool": "pay", "write": "false"}]}', 'steps[0].write'],
    [`{"steps": [{"tool": "pay", "args": ${'['.repeat(10_000)}${']'.repeat(10_000)}}]}`, 'nested more than'],
    [Buffer.of(0x22, 0xe9, 0x22), 'not UTF-8'],
  ])('bad line %# is refused with its file and line', async (line, cause) => {
    const error = await runsIn(Buffer.concat([Buffer.from(`${CLEAN}\n`), Buffer.from(line)])).catch((thrown) => thrown);
    expect(error.message).toContain('runs.jsonl:4: ');
    expect(error.message).toContain(cause);
  });

  test('an empty file, a folder and a missing file are refused', async () => {
    await expect(runsIn('\n')).rejects.toThrow('holds no run');
    await expect(readRuns([folder.dir]).next()).rejects.toThrow('it is a folder');
    await expect(readRuns([`${folder.dir}/none`]).next()).rejects.toThrow('there is no such file');
  });

  test('a result is parsed if it holds JSON, unless that would round it', () => {
    const results = ['{"a": [1]}', '2.5', 'order 7', '', '007', '12345678901234567890', { a: 1 }];
    expect(results.map(outputOf)).toEqual([{ a: [1] }, 2.5, ...results.slice(2)]);
  });

  test('invalid tool names get valid ones that stay apart', () => {
    const names = ['a b', 'a/b', 'a_b', '', '__proto__', '\0', '\ud800', '\ud801', 'x'.repeat(500)].map(toolNameFor);
    expect(names.filter((name) => !Name.safeParse(name).success)).toEqual([]);
    expect(new Set(names).size).toBe(names.length);
    expect(names[2]).toBe('a_b');
  });
});

describe('chat logs', () => {
  const asks = (id, name, args) => ({ id, type: 'function', function: { name, arguments: args } });
  const uses = (id, name, input) => ({ type: 'tool_use', id, name, input });
  const blocks = (text) => [{ type: 'text', text }];
  // Two calls at once, answered out of order; an ID used again; malformed arguments; and a call with no result.
  const OPENAI = [
    { role: 'system', content: 'Help.' },
    { role: 'user', content: 'Pay.' },
    { role: 'assistant', content: null, tool_calls: [asks('a', 'look', ''), asks('b', 'pay', '{"cents": 5}')] },
    { role: 'tool', tool_call_id: 'b', content: 'Error: no funds' },
    { role: 'tool', tool_call_id: 'a', content: blocks('{"ok": true}') },
    { role: 'assistant', tool_calls: [asks('a', 'pay', '{"cents": ')] },
  ];
  const ANTHROPIC = [
    { role: 'user', content: 'Pay.' },
    { role: 'assistant', content: [...blocks('At once.'), uses('a', 'look', {}), uses('b', 'pay', { cents: 5 })] },
    {
      role: 'user',
      content: [
        { type: 'tool_result', tool_use_id: 'b', content: 'Error: no funds', is_error: true },
        { type: 'tool_result', tool_use_id: 'a', content: blocks('{"ok": true}') },
      ],
    },
    {
      role: 'assistant',
      content: [{ type: 'server_tool_use', id: 's', name: 'web_search' }, uses('a', 'pay', '{"cents": ')],
    },
  ];
  const steps = [
    { tool: 'look', result: '{"ok": true}', user: ['Pay.'] },
    { tool: 'pay', args: { cents: 5 }, result: 'Error: no funds', error: true },
    { tool: 'pay', args: '{"cents": ' },
  ];
  const labels = { task_id: 7, ground_truth: [{ tool: 'pay', args: { cents: 5 } }] };
  const pretty = (value) => JSON.stringify(value, null, 2);

  describe.each([
    ['OpenAI', OPENAI],
    ['Anthropic', ANTHROPIC],
  ])("in %s's format", (_name, messages) => {
    const run = { ...labels, messages };
    test.each([
      ['a conversation a line', jsonLines([run, run]), 2, labels],
      ['a conversation under another key', jsonLines([{ ...labels, traj: messages }]), 1, labels],
      ['a list of messages a line', jsonLines([messages, messages]), 2, {}],
      ['a message a line', jsonLines(messages), 1, {}],
      ['one conversation', pretty(run).replaceAll('\n', '\r\n'), 1, labels],
      ['one list of messages', pretty(messages), 1, {}],
      ['a list of conversations', pretty([run, run]), 2, labels],
      ['a list of conversations on one line', JSON.stringify([run, run]), 2, labels],
      ['a list with its brackets on lines of their own', `[\n${JSON.stringify(run)}\n]`, 1, labels],
    ])('%s reads as the same runs in our own format', async (_layout, content, count, kept) => {
      expect(await runsIn(content)).toEqual(await runsIn(jsonLines(Array(count).fill({ ...kept, steps }))));
    });
  });

  test("the docs' samples hold the same run", async () => {
    const page = readFileSync(`${ROOT}/docs/log-formats.md`, 'utf8');
    const calls = [];
    for (const [, sample] of page.matchAll(/```json\n(.*?)```/gs)) calls.push(...(await runsIn(sample))[0].calls);
    expect(calls).toMatchObject(Array(7).fill({ tool: 'refund', args: { order: 'A1' }, result: 'done' }));
  });

  test.each([
    [{ content: '{"error": {"code": 7}}' }, true],
    [{ content: '{"error": null}' }, false],
    [{ content: 'Errors found: 0' }, false],
    [{ content: 'no', status: 'error' }, true],
    [{ content: 'Error: a line of the log that was read', is_error: false }, false],
  ])('the result %j of an older function call is an error: %s', async (fields, isError) => {
    const messages = [
      { role: 'assistant', function_call: { name: 'look' } },
      { role: 'function', ...fields },
    ];
    expect((await runsIn(pretty(messages)))[0].calls).toMatchObject([{ tool: 'look', args: {}, isError }]);
  });

  test.each([
    [
      pretty([{ messages: OPENAI }, { messages: OPENAI.slice(3) }]),
      'item 2: messages[0] holds a result that answers no call',
    ],
    [
      jsonLines([{ messages: [{ role: 'assistant', tool_calls: [{ name: 'pay' }] }] }]),
      ':1: messages[0]: tool_calls[0].function: is required',
    ],
    [
      pretty([{ role: 'assistant', content: [{ type: 'tool_use', id: 'a' }] }]),
      'messages[0].content[0]: name: is required',
    ],
    [
      pretty([{ role: 'assistant', content: [{ toolUse: { name: 'pay' } }] }]),
      'content[0] is in a format that is not read',
    ],
    [
      pretty([
        { role: 'user', content: 'Pay.' },
        { type: 'action', name: 'pay' },
      ]),
      'messages[1] is in a format that is not read',
    ],
    [jsonLines([{ task_id: 1, prompt: OPENAI.slice(0, 1), completion: OPENAI.slice(1) }]), ':1 holds several lists'],
    ['{"messages": "[]"}', '"messages" must be a list'],
    ['{\n\n"messages": []\n"task_id": 1\n}', 'runs.jsonl:4: The file is not valid JSON'],
    [`{"messages": [{"role": "us\n${CLEAN}`, 'runs.jsonl:1: The line is not valid JSON'],
  ])('bad log %# is refused, and the place is named', (content, cause) =>
    expect(runsIn(content)).rejects.toThrow(cause),
  );
});

describe('tools', () => {
  const steps = [read('look'), read('pay'), write('pay'), { tool: 'unmarked' }];
  const load = async (tools?) =>
    loadCatalogue(
      tools && folder.file('tools.json', JSON.stringify(tools)),
      await surveyRuns(readRuns([folder.file('runs.jsonl', jsonLines([{ steps }]))])),
    );

  test('an inferred tool is a read only if the runs leave no doubt', async () => {
    const effects = [...(await load()).offered.values()].map(({ name, effect }) => `${name} ${effect}`);
    expect(effects).toEqual(['look read', 'pay irreversible', 'unmarked irreversible']);
  });

  test.each([
    [{ type: 'number', multipleOf: 0.01 }, 19.99, 19.999],
    [{ type: 'string', pattern: '^\\p{L}+\\-\\d$' }, 'é-1', 'p{L}-1'],
    [{ type: 'integer' }, 1e18, 0.5],
    [{ not: { type: 'string' } }, 1, '1'],
    [{ $ref: '#/definitions/note' }, ' as it is ', 1],
    [{ type: 'object', properties: { b: { default: 1 } } }, {}, []],
    [{ type: 'string', required: true }, 'a', 1],
    [{ nullable: true, allOf: [{ type: 'string' }] }, 'a', 1],
  ])('the parameter %j takes %j unchanged, and not %j', async (a, valid, invalid) => {
    const parameters = { properties: { a }, definitions: { note: { type: 'string' } } };
    const { input } = (await load([{ name: 'pay', write: true, parameters }])).offered.get('pay');
    expect(input.parse({ a: valid })).toEqual({ a: valid });
    expect(input.safeParse({ a: invalid }).success).toBe(false);
  });

  test.each([
    [{ tools: [] }, 'must be a JSON list'],
    [[{ name: 'pay' }], 'needs "write" or "effect"'],
    [[{ name: 'pay', write: true, effect: 'read' }], 'contradict'],
    [[{ name: 'pay', write: true, params: {} }], 'params'],
    [[{ name: 'pay', write: true, parameters: { $ref: '#/$defs/gone' } }], 'parameters of pay'],
    [[{ name: 'pay', write: false }], 'runs.jsonl:1 records it as a write'],
    [Array(2).fill({ name: 'pay', write: true }), 'listed twice'],
  ])('bad tools file %# is refused', async (tools, cause) => {
    await expect(load(tools)).rejects.toThrow(cause);
  });
});

describe('ground truth', () => {
  const matches = (expected, args) =>
    new ExpectedWrites([{ tool: 'swap', args: expected }]).includes({ tool: 'swap', args });

  test('order and case do not matter, but types, repeats and extra fields do', () => {
    expect(matches({ ids: ['a', 'b'], to: 'X' }, { to: 'x', ids: ['b', 'A'] })).toBe(true);
    expect(matches({ ids: ['a', 'a', 'b'] }, { ids: ['a', 'b', 'b'] })).toBe(false);
    expect(matches({ id: 1 }, { id: '1' })).toBe(false);
    expect(matches({ id: 1 }, { id: 1, force: true })).toBe(false);
  });

  test('paired lists may be reordered only together', () => {
    const expected = { item_ids: ['a', 'b'], new_item_ids: ['x', 'y'] };
    expect(matches(expected, { item_ids: ['b', 'a'], new_item_ids: ['y', 'x'] })).toBe(true);
    expect(matches(expected, { item_ids: ['a', 'b'], new_item_ids: ['y', 'x'] })).toBe(false);
  });

  test('a write that is expected twice can be used twice', () => {
    const call = { tool: 'pay', args: {} };
    const expected = new ExpectedWrites([call, call]);
    expected.useUp(call);
    expect(expected.includes(call)).toBe(true);
    expected.useUp(call);
    expect(expected.includes(call)).toBe(false);
  });
});
