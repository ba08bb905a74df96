import fc from 'fast-check';
import { capBreach, capsFor, capWindow } from '../../policies/caps.ts';
import { compilePolicy } from '../../policies/policy.ts';

const capOf = (fields): any => ({ id: 'c', window: 'day', timeZone: 'UTC', ...fields });

test('a cap applies to the identities and tools that it names, or to all', () => {
  const policy = compilePolicy(
    'caps: [{ id: all, calls: 9 }, { id: some, calls: 1, agents: [support], tools: [refund] }]',
    'p',
  );
  expect(capsFor(policy, 'support', 'refund').map(({ id }) => id)).toEqual(['all', 'some']);
  expect(capsFor(policy, 'router', 'refund')).toEqual([{ id: 'all', calls: 9, window: 'day', timeZone: 'UTC' }]);
  expect(capsFor(policy, 'support', 'route')).toHaveLength(1);
});

test.each([
  ['a plain day', 'UTC', 'day', '2024-01-15T00:00', '2024-01-16T00:00'],
  ['a day of 23 hours', 'Europe/Paris', 'day', '2024-03-30T23:00', '2024-03-31T22:00'],
  ['a day of 25 hours', 'Europe/Paris', 'day', '2024-10-26T22:00', '2024-10-27T23:00'],
  ['a day with no midnight', 'America/Santiago', 'day', '2024-09-08T04:00', '2024-09-09T03:00'],
  ['the day before it', 'America/Santiago', 'day', '2024-09-07T04:00', '2024-09-08T04:00'],
  ['a day with two midnights', 'America/Havana', 'day', '2024-11-03T04:00', '2024-11-04T05:00'],
  ['clocks set back across midnight', 'America/St_Johns', 'day', '2010-11-07T02:30', '2010-11-08T03:30'],
  ['the day before a skipped day', 'Pacific/Apia', 'day', '2011-12-29T10:00', '2011-12-30T10:00'],
  ['a half-hour zone', 'Asia/Kolkata', 'day', '2024-01-14T18:30', '2024-01-15T18:30'],
  ['an hour of a half-hour zone', 'Asia/Kolkata', 'hour', '2024-01-15T10:30', '2024-01-15T11:30'],
  ['the repeated hour, first', 'Europe/Paris', 'hour', '2024-10-27T00:00', '2024-10-27T01:00'],
  ['the repeated hour, second', 'Europe/Paris', 'hour', '2024-10-27T01:00', '2024-10-27T02:00'],
  ['a half-hour change of clocks', 'Australia/Lord_Howe', 'hour', '2024-10-05T15:30', '2024-10-05T16:00'],
])('%s', (_name, timeZone, window, start, end) => {
  const [startMs, endMs] = [Date.parse(`${start}Z`), Date.parse(`${end}Z`)];
  for (const nowMs of [startMs, startMs + 600_000, endMs - 1]) {
    expect(capWindow(capOf({ timeZone, window }), nowMs)).toEqual({ startMs, endMs });
  }
  const cap = capOf({ timeZone, window });
  capWindow(cap, startMs);
  expect(capWindow(cap, endMs).startMs).toBe(endMs);
  expect(capWindow(cap, startMs - 1).endMs).toBe(startMs);
});

test("a day's window holds exactly the instants of one local date", () => {
  const zone = fc.constantFrom(...Intl.supportedValuesOf('timeZone'));
  fc.assert(
    fc.property(zone, fc.integer({ min: Date.UTC(2020, 0), max: Date.UTC(2030, 0) }), (timeZone, nowMs) => {
      const { format } = new Intl.DateTimeFormat('en', { timeZone });
      const { startMs, endMs } = capWindow(capOf({ timeZone }), nowMs);
      const isToday = [startMs - 1, startMs, endMs - 1, endMs].map((ms) => format(ms) === format(nowMs));
      expect(isToday).toEqual([false, true, true, false]);
    }),
    { seed: 3, numRuns: 200 },
  );
});

test.each([
  [{ calls: 2 }, { calls: 1, amount: 0 }, 5, undefined],
  [{ calls: 2 }, { calls: 2, amount: 0 }, 5, 'Cap c allows 2 calls a day, with 2 used.'],
  [{ calls: 0, window: 'hour', per: 'resource' }, { calls: 0, amount: 0 }, 0, 'an hour per resource'],
  [{ amount: 0.3 }, { calls: 1, amount: 0.1 }, 0.2, undefined],
  [{ amount: 0.3 }, { calls: 1, amount: 0.1 }, 0.200001, 'an amount of 0.3'],
  [{ amount: 1e12 }, { calls: 1, amount: 1e12 }, 0.01, 'an amount of'],
  [{ amount: 10 }, { calls: 1, amount: 10 }, undefined, undefined],
  [{ amount: 10 }, { calls: 1, amount: 0 }, Number.NaN, 'an amount of'],
])('%j with %j used, asked for %s', (cap, used, amount, reason) => {
  expect(capBreach(capOf(cap), used, amount)).toEqual(reason && expect.stringContaining(reason));
});
