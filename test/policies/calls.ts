import { judge } from '../../policies/judge.ts';
import { compilePolicy } from '../../policies/policy.ts';

export const NOW = new Date('2030-01-15T12:00:00Z');

export function callOf({ task = {}, ...fields }: any = {}) {
  return {
    agent: { identity: 'support', version: '3' },
    tool: 'refund',
    effect: 'irreversible',
    category: 'refund',
    resource: undefined,
    amount: undefined,
    input: {},
    facts: undefined,
    environment: 'test',
    now: NOW,
    task: { id: 't1', useCase: 'default', input: {}, actions: 0, steps: [], ...task },
    ...fields,
  };
}

export function policyOf(...rules) {
  return compilePolicy(JSON.stringify({ rules }), 'policy.json');
}

/** The verdict of a policy whose only rule allows a call when the condition holds. */
export function verdictWhen(when, fields = {}) {
  return judge(policyOf({ id: 'only', decision: 'allow', when }), callOf(fields));
}

export const AGENTS: any = [
  {
    identity: 'support',
    version: '3',
    environment: 'staging',
    useCases: ['returns'],
    tools: [
      { name: 'get_order', effect: 'read', category: 'get_order', hasAmount: false },
      { name: 'refund', effect: 'irreversible', category: 'money', hasAmount: true },
    ],
  },
  {
    identity: 'router',
    version: '1',
    environment: 'staging',
    useCases: ['default'],
    tools: [{ name: 'route', effect: 'reversible', category: 'routing', hasAmount: false }],
  },
];
