import fc from 'fast-check';
import { z } from 'zod';
import * as schemas from '../../domain/policy.ts';
import { denialWithoutFacts, explain, judge } from '../../policies/judge.ts';
import { approvalTerms, compilePolicy } from '../../policies/policy.ts';
import { callOf, policyOf } from './calls.ts';

const allow = { id: 'a', decision: 'allow' };
const ask = { id: 'r', decision: 'require_approval' };
const deny = { id: 'd', decision: 'deny' };
const broken = { id: 'x', decision: 'allow', when: 'input.absent == 1' };

test.each([
  ['no rule', [], 'deny', 'no_matching_rule', []],
  ['an allow', [allow], 'allow', 'matched', ['a']],
  ['approval beside allow', [allow, ask], 'require_approval', 'matched', ['r']],
  ['deny by default above the others', [allow, ask, deny], 'deny', 'matched', ['d']],
  ['an allow raised above deny', [deny, { ...allow, priority: 2 }], 'allow', 'matched', ['a']],
  [
    'deny beside allow',
    [deny, { ...allow, priority: 1, tools: ['refund'] }],
    'suspend',
    'contradictory_rules',
    ['d', 'a'],
  ],
  ['a failure beside an allow', [allow, broken], 'suspend', 'policy_error', ['x']],
  ['a failure below an allow', [{ ...allow, priority: 9 }, broken], 'suspend', 'policy_error', ['x']],
  ['a failure below a deny', [deny, broken], 'deny', 'matched', ['d']],
  ['a failure beside a deny', [deny, { ...broken, priority: 1 }], 'suspend', 'policy_error', ['x']],
  ['a failure in a rule for another tool', [allow, { ...broken, tools: ['other'] }], 'allow', 'matched', ['a']],
  ['this version', [{ ...allow, agents: ['support@3'] }], 'allow', 'matched', ['a']],
  ['another version', [{ ...allow, agents: ['support@30', 'sup'] }], 'deny', 'no_matching_rule', []],
  ['a tool listed twice', [{ ...allow, tools: ['refund', 'refund'] }], 'allow', 'matched', ['a']],
])('%s', (_name, rules, decision, code, ids) => {
  expect(judge(policyOf(...rules), callOf())).toMatchObject({ decision, code, rules: ids });
});

test('any set of rules is decided as the precedence says, in any order', () => {
  const rule = fc.record({
    decision: fc.constantFrom('allow', 'require_approval', 'deny'),
    priority: fc.integer({ min: -1, max: 1 }),
    when: fc.constantFrom(true, true, false, 'input.absent'),
    tools: fc.constantFrom(undefined, ['refund'], ['other']),
  });
  const expected = (rules) => {
    const applying = rules.filter(({ tools }) => tools?.[0] !== 'other');
    const matching = applying.filter(({ when }) => when === true);
    const top = Math.max(...matching.map(({ priority }) => priority));
    const said = new Set(matching.filter(({ priority }) => priority === top).map(({ decision }) => decision));
    const failed = applying.filter(({ when }) => when === 'input.absent');
    if (said.has('deny')) return said.size === 1 && failed.every(({ priority }) => priority < top) ? 'deny' : 'suspend';
    if (failed.length > 0) return 'suspend';
    return ['require_approval', 'allow'].find((decision) => said.has(decision)) ?? 'deny';
  };
  fc.assert(
    fc.property(fc.array(rule, { maxLength: 5 }), (drawn) => {
      const rules = drawn.map((fields, at) => ({ id: `r${at}`, ...fields }));
      expect(judge(policyOf(...rules), callOf()).decision).toBe(expected(rules));
      expect(judge(policyOf(...rules.toReversed()), callOf()).decision).toBe(expected(rules));
    }),
    { seed: 7, numRuns: 300 },
  );
});

test("a rule's reason goes back with the verdict", () => {
  expect(judge(policyOf({ ...deny, reason: 'Ask the customer first.' }), callOf()).reason).toBe(
    'Ask the customer first.',
  );
  expect(judge(policyOf(deny), callOf()).reason).toBe('Denied by rule d.');
});

test('explain tells what became of each rule', () => {
  const policy = compilePolicy(
    `rules:
  - { id: reads, decision: allow, tools: [get_order] }
  - { id: routers, decision: allow, agents: [router] }
  - id: small
    decision: allow
    when: input.absent && tool != ')' && (amount + 1) <= (50 + 50) && amount > 0
  - id: bound
    decision: allow
    when: cel.bind(twice, amount * 2, twice > 0 && !(twice > 10))
  - { id: paid, decision: allow, when: facts.paid }
  - { id: large, decision: deny, when: amount > 100 }
`,
    'policy.yaml',
  );
  const explanation = explain(policy, callOf({ amount: 500 }));
  expect(schemas.Explanation.parse(explanation)).toMatchObject({ decision: 'deny', rules: ['large'] });
  expect(explanation.trace.map(({ line, priority, outcome, detail }) => [line, priority, outcome, detail])).toEqual([
    [2, 0, 'other_tool', undefined],
    [3, 0, 'other_agent', undefined],
    [4, 0, 'not_matched', '(amount + 1) <= (50 + 50) is false'],
    [7, 0, 'not_matched', '!(twice > 10) is false'],
    [10, 0, 'error', 'facts.paid is absent'],
    [11, 1, 'matched', undefined],
  ]);
});

test.each([
  ['500ms', 500],
  ['30s', 30_000],
  ['5m', 300_000],
  ['1.5h', 5_400_000],
  ['7d', 604_800_000],
])('an approval can expire in %s', (text, expiresInMs) => {
  const policy = compilePolicy(`categories: { refund: { approval: { approvers: 2, expiresIn: ${text} } } }`, 'p');
  expect(approvalTerms(policy, 'refund')).toEqual({ approvers: 2, expiresInMs });
  expect(approvalTerms(policy, 'constructor')).toEqual({ approvers: 1, expiresInMs: 86_400_000 });
});

test.each(Object.entries(schemas).filter(([name]) => name !== 'policyRoutes'))(
  '%s converts to JSON Schema',
  (_name, schema) => {
    expect(z.toJSONSchema(schema)).toHaveProperty('type');
  },
);

test('a call that is denied without its facts is never allowed with any', () => {
  const atom = fc.constantFrom(
    'input.a',
    '!input.a',
    'facts.b',
    'has(facts.c)',
    "'c' in facts",
    'facts.?c.orValue(false)',
    '[1].exists(x, facts.b)',
    'amount > 5',
  );
  const when = fc
    .tuple(atom, fc.constantFrom('&&', '||', '==', '&& !'), atom)
    .map(([a, op, b]) => `(${a}) ${op} (${b})`);
  const rule = fc.record({ decision: fc.constantFrom('allow', 'require_approval', 'deny'), priority: fc.nat(2), when });
  const allFacts = [{}, { b: true }, { b: false }, { b: true, c: true }, { b: false, c: false }];
  let denials = 0;
  const holds = fc.property(fc.array(rule, { minLength: 1, maxLength: 4 }), fc.boolean(), (rules, a) => {
    const policy = policyOf(...rules.map((each, at) => ({ id: `r${at}`, ...each })));
    if (!denialWithoutFacts(policy, callOf({ input: { a } }), ['facts', 'amount'])) return;
    denials += 1;
    for (const facts of allFacts) {
      for (const amount of [1, 9])
        expect(['deny', 'suspend']).toContain(judge(policy, callOf({ input: { a }, facts, amount })).decision);
    }
  });
  fc.assert(holds, { seed: 1, numRuns: 300 });
  expect(denials).toBeGreaterThan(30);
});
