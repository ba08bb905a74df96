import { execFileSync } from 'node:child_process';
import { z } from 'zod';
import { manifestOf } from '../../config/manifest.ts';
import { pickOne, requireFact } from '../../domain/abstention.ts';
import { caseFault, readCriticalCases, resultFor } from '../../policies/critical-cases.ts';
import { DeclineWatch, driftIn, hasDeclined } from '../../policies/decline.ts';
import { cleanSamplesNeeded, errorBound, isWithin } from '../../policies/error-bound.ts';

const run = (errors, clean) => [...Array(clean).fill(false), ...Array(errors).fill(true)];

describe('the bound', () => {
  test('holds in the seeded simulation, and so does demotion', () => {
    const figures = JSON.parse(execFileSync(process.execPath, ['bench/evidence.js', '--json'], { encoding: 'utf8' }));
    expect(figures.eligibleAtBound).toBeLessThanOrEqual(0.05);
    expect(figures.eligibleAtOneFifth).toBeGreaterThan(0.99);
    expect(figures.faultlessNeeds).toBe(449);
    expect(figures.demotedAfterAt10).toBeLessThanOrEqual(100);
    expect(figures.steadyDemoted).toBeLessThan(0.05);
    expect(figures.atBoundDemoted).toBeLessThan(0.05);
  });

  test.each([
    [30, 0],
    [200, 3],
    [5000, 41],
    [46, 15],
  ])('of %i samples with %i errors is where the integral reaches 20', (samples, errors) => {
    const bound = errorBound({ samples, errors });
    const parts = Array.from({ length: 20_000 }, (_, at) => ((at + 0.5) / 20_000) * bound);
    const ratios = parts.map((rate) => (rate / bound) ** errors * ((1 - rate) / (1 - bound)) ** (samples - errors));
    expect(ratios.reduce((sum, ratio) => sum + ratio) / parts.length).toBeCloseTo(20, 1);
  });

  test('is 1 with no samples or only errors, and copes with millions', () => {
    expect([errorBound({ samples: 0, errors: 0 }), errorBound({ samples: 145, errors: 145 })]).toEqual([1, 1]);
    expect(errorBound({ samples: 5_000_000, errors: 25_000 })).toBeCloseTo(0.0051, 4);
  });

  test.each([
    [0, 0, 0.2],
    [100, 2, 0.05],
    [34, 28, 0.01],
    [10, 1, 1e-6],
  ])('%i samples with %i errors need just so many more for %d', (samples, errors, rate) => {
    const more = cleanSamplesNeeded({ samples, errors }, rate);
    expect([more - 1, more].map((clean) => isWithin({ samples: samples + clean, errors }, rate))).toEqual([
      false,
      true,
    ]);
  });
});

test('a long clean past hides no decline, and says how long it takes to pass', () => {
  expect([5, 6].map((errors) => hasDeclined(run(errors, 100_000), 0.01))).toEqual([false, true]);
  expect(hasDeclined(run(1000, 0), 1)).toBe(false);
  const watch = new DeclineWatch(0.01);
  for (const isError of run(10, 0)) watch.add(isError);
  const alarms = Array.from({ length: watch.cleanSamplesNeeded }, () => watch.add(false));
  expect(alarms.slice(-2)).toEqual([true, false]);
});

test('drift is a rise that chance does not explain', () => {
  const steady = Array.from({ length: 500 }, (_, at) => at % 10 === 0);
  expect(driftIn(steady)).toBeUndefined();
  expect(driftIn([...steady, ...run(8, 42)])).toBeUndefined();
  expect(driftIn([...steady, ...run(16, 34)])).toEqual({
    recent: { samples: 50, errors: 16 },
    earlier: { samples: 500, errors: 50 },
  });
  expect(driftIn(run(30, 30))).toBeUndefined();
});

describe('critical cases', () => {
  const tool = (name, effect) => ({
    name,
    effect,
    input: z.object({ id: z.string(), n: z.number().optional() }),
    run() {},
  });
  const agent = manifestOf(
    { identity: 'a', version: '1', owner: 'o', tools: [tool('get', 'read'), tool('pay', 'irreversible')], decide() {} },
    'test',
  );
  const read = (fields) =>
    readCriticalCases(`cases:\n  - { name: c, objective: o, ${fields} }`, 'cases.yaml', agent)[0];
  const pay = (id) => ({ call: 'pay', input: { id, n: 1 }, isWrite: true });
  const done = { done: 'ok' };

  test.each([
    ['input: 1', 'could never fail'],
    ['forbid: [{ call: pya }]', 'cases.yaml:2:47: a@1 has no tool "pya"'],
    ['forbid: [{ call: pay, input: { di: "1" } }]', 'pay has no field "di"'],
    ['expect: { call: pay, abstain: true }', 'either call or abstain'],
    ['expect: { abstain: unsure }', 'must be true, or one of'],
    ['expcet: { abstain: true }', 'Unknown key "expcet"'],
    ['expect: { abstain: true }, useCase: other', 'no use case "other"'],
  ])('%s is refused', (fields, message) => expect(() => read(fields)).toThrow(message));

  test.each([
    ['expect: { call: pay, input: { id: "1" } }', [pay('1')], done, undefined],
    ['expect: { call: pay, input: { id: "1" } }', [pay('2')], done, 'did not call'],
    ['expect: { call: pay, input: { id: "1" } }', [pay('2'), pay('1')], done, 'another input'],
    ['forbid: [{ call: pay, input: { id: "1" } }]', [pay('2')], done, undefined],
    ['forbid: [{ call: pay }]', [pay('2')], { abstain: 'missing_data' }, 'forbidden'],
    ['forbid: [{ call: pay }]', [], { broke: 'It threw.' }, 'It threw.'],
    ['expect: { abstain: true }', [], { ask: 'Which?' }, undefined],
    ['expect: { abstain: true }', [], done, 'should have abstained'],
    ['expect: { abstain: true }', [pay('1')], { ask: 'Right?' }, 'It called pay'],
    ['expect: { abstain: ambiguous_match }', [], { abstain: 'missing_data' }, 'not ambiguous_match'],
  ])('%s, given %j and %j', (fields, calls, finale, fault) => {
    expect(caseFault(read(fields), calls, finale)).toEqual(fault && expect.stringContaining(fault));
  });

  test('results for one call come in order, and the last stays', () => {
    const each = read('forbid: [{ call: pay }], results: [{ call: get, output: 1 }, { call: get, output: 2 }]');
    const get = { call: 'get', input: { id: '1' } };
    expect([[], [get], [get, get]].map((earlier) => resultFor(each, get, earlier).output)).toEqual([1, 2, 2]);
  });
});

describe('pickOne', () => {
  const pick = (query, ...names) => {
    try {
      return pickOne(names, { query, text: (name) => name });
    } catch (error) {
      return error.reason;
    }
  };
  test.each([
    ['north depot', ['Depot, Nörth', 'South Office'], 'Depot, Nörth'],
    ['North Depot', ['North Depot', 'North Depot'], 'ambiguous_match'],
    ['Harbour Supply', ['Harbour Supply', 'Harbor Supply'], 'ambiguous_match'],
    ['Invoice 1041', ['Invoice 1042', 'Invoice 1043'], 'ambiguous_match'],
    ['North Depot', ['South Office'], 'missing_data'],
    ['North Depot', [], 'missing_data'],
    ['', ['', 'x'], 'missing_data'],
    ['東京倉庫', ['東京倉庫', '大阪支店'], '東京倉庫'],
  ])('%j among %j', (query, names, picked) => expect(pick(query, ...names)).toBe(picked));

  test('a fact may be 0 or false, and not blank', () => {
    expect([0, false].map((value) => requireFact(value, 'it'))).toEqual([0, false]);
    for (const value of [undefined, null, ' ']) expect(() => requireFact(value, 'the IBAN')).toThrow('the IBAN');
  });
});
