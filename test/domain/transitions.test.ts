import { readFileSync } from 'node:fs';
import { mayRun, nextState, TRANSITIONS, transitionDiagram } from '../../domain/transitions.ts';
import { Effect, State } from '../../domain/words.ts';

const EVENTS = [...new Set(TRANSITIONS.map(({ event }) => event))];
const into = (state) => TRANSITIONS.filter(({ to }) => to === state).map(({ from }) => from);

test('each state and event has one next state, or none', () => {
  for (const state of State.options) {
    for (const event of EVENTS) {
      const rows = TRANSITIONS.filter((row) => row.from === state && row.event === event);
      if (rows.length === 0) expect(() => nextState(state, event)).toThrow('No transition');
      else expect(rows.map(({ to }) => to)).toEqual([nextState(state, event)]);
    }
  }
});

test('no state can be skipped on the way to execute, and none is a dead end', () => {
  expect([into('execute'), into('confirm'), into('prepare')]).toEqual([['confirm'], ['prepare'], ['propose']]);
  expect(into('observe').sort()).toEqual(State.options.filter((state) => state !== 'observe').sort());
});

test('a tool runs in these states and no other', () => {
  const cells = State.options.flatMap((state) =>
    Effect.options.filter((effect) => mayRun(state, effect, 'run')).map((effect) => `${state} ${effect}`),
  );
  expect(cells).toEqual([
    'observe read',
    'prepare draft',
    'execute draft',
    'execute reversible',
    'execute irreversible',
  ]);
});

test("the docs' diagram is the table", () => {
  expect(readFileSync(new URL('../../docs/concepts.md', import.meta.url), 'utf8')).toContain(transitionDiagram());
});
