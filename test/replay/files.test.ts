import { Name } from '../../src/domain/words.ts';
import { loadCatalogue } from '../../src/drills/replay/catalogue.ts';
import { ExpectedWrites } from '../../src/drills/replay/ground-truth.ts';
import { toolNameFor } from '../../src/drills/replay/names.ts';
import { outputOf } from '../../src/drills/replay/playback.ts';
import { readRuns } from '../../src/drills/replay/runs.ts';
import { surveyRuns } from '../../src/drills/replay/survey.ts';
import { jsonLines, read, useFolder, write } from './samples.ts';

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
    ['{"messages": []}', 'neither "steps" nor "task_id"'],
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
