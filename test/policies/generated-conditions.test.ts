import fc from 'fast-check';
import { compileCondition } from '../../policies/conditions/condition.ts';
import { variablesOf } from '../../policies/conditions/variables.ts';
import { callOf } from './calls.ts';

const of = (...choices) => fc.constantFrom(...choices);
const joined = (...parts) => fc.tuple(...parts).map((texts) => `(${texts.join(' ')})`);
const path = of(
  'input.a',
  'input.b',
  'input.a.b',
  'facts.a',
  'task.input.a',
  'input.constructor',
  'input.__proto__',
  'amount',
);
const atom = fc.oneof(
  path,
  of('0', '1', '2', '2.5', '9007199254740993', 'task.actions', "now.getHours('Asia/Tokyo')", '1u'),
);
const number = fc.oneof(atom, joined(atom, of('+', '-', '*', '/'), atom));
const text = fc.oneof(path, of("''", "'1'", "'ab'", 'resource', 'agent.version', 'task.useCase'));
const comparison = fc.oneof(
  joined(number, of('==', '!=', '<', '<=', '>', '>='), number),
  joined(text, of('==', '!=', '<'), text),
  joined(path, of('==', '!='), of('true', 'null', '[1]', 'facts')),
  joined(
    fc.oneof(number, text),
    of('in'),
    of('[1, 2]', '[1.0, 2.5]', "['1', 'ab']", "[1, 'ab']", '[true]', '[]', 'input'),
  ),
  fc.tuple(text, of('startsWith', 'endsWith', 'contains', 'matches'), text).map(([a, name, b]) => `${a}.${name}(${b})`),
  of('has(input.a)', 'has(input.a.b)', 'has(facts.a)', 'has(task.id)', 'has(input.constructor)', 'input.a', 'true'),
);
const condition = fc.oneof(
  comparison,
  comparison.map((part) => `!(${part})`),
  joined(comparison, of('&&', '||'), comparison, of('&&', '||'), comparison),
);
const value = of(0, 1, 2, 2.5, -0, 2 ** 53, 1e308, '', '1', 'ab', '(', true, false, null, [1], {}, { b: 1 }, undefined);
const call = fc
  .tuple(value, value, value, of(undefined, 0, 2, 1e308))
  .map(([a, b, fact, amount]) =>
    callOf({ input: { a, b }, facts: { a: fact }, amount, resource: 'ab', task: { actions: 2, input: { a: b } } }),
  );

test('whatever the types in a call, a condition and its negation give opposite answers, or both fail', () => {
  const seen = { answers: 0, failures: 0 };
  const isConsistent = (when, calls) => {
    const [plain, negated]: any[] = [when, `!(${when})`].map(compileCondition);
    if ('fault' in plain) return;
    for (const variables of calls.map(variablesOf)) {
      const answer = plain.evaluate(variables);
      const isAnswer = typeof answer === 'boolean';
      seen[isAnswer ? 'answers' : 'failures'] += 1;
      expect(negated.evaluate(variables)).toEqual(
        isAnswer ? !answer : { detail: expect.any(String), missingFact: answer.missingFact },
      );
    }
  };
  const calls = fc.array(call, { minLength: 12, maxLength: 12 });
  fc.assert(fc.property(condition, calls, isConsistent), { seed: 1, numRuns: 1500 });
  expect(Math.min(seen.answers, seen.failures)).toBeGreaterThan(2000);
});
