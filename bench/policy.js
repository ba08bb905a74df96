// One decision under 1,000 rules over 100 tools, of which most have a condition of two or three parts.
import { parseArgs } from 'node:util';
import { judge } from '../dist/policies/judge.js';
import { compilePolicy } from '../dist/policies/policy.js';

const [RULES, TOOLS, CALLS] = [1000, 100, 300_000];
const CONDITIONS = [
  (n) => `resource.startsWith('orders/') && task.actions < ${n}`,
  (n) => `facts.status == 'delivered' && amount <= ${n} && now.getHours('Europe/Paris') >= 8`,
  (n) => `amount * 2 < ${n} && input.count in [1, 2, 3]`,
  (n) => `input.id.matches('^W[0-9]+$') && has(input.count) && amount > ${n}`,
  (n) => `facts.status == 'held-${n}'`,
];
const rules = Array.from({ length: RULES }, (_, n) => ({
  id: `rule-${n}`,
  decision: n % 7 === 0 ? 'require_approval' : 'allow',
  tools: [`tool_${n % TOOLS}`],
  when: CONDITIONS[Math.floor(n / TOOLS) % CONDITIONS.length](n),
}));
const policy = compilePolicy(JSON.stringify({ rules }), 'policy.json');

const micros = new Float64Array(CALLS);
const counts = { allow: 0, require_approval: 0, deny: 0, suspend: 0 };
// The first pass warms up.
for (let at = 0; at < 2 * CALLS; at += 1) {
  const call = {
    agent: { identity: 'bench', version: '1' },
    tool: `tool_${at % TOOLS}`,
    effect: 'reversible',
    category: 'change',
    resource: `orders/${at % 1000}`,
    amount: at % 900,
    input: { count: at % 5, id: `W${at}` },
    facts: { status: at % 3 ? 'delivered' : 'open' },
    environment: 'production',
    now: new Date(),
    task: { id: 'task', useCase: 'default', input: {}, actions: at % 20, steps: [] },
  };
  const from = performance.now();
  const verdict = judge(policy, call);
  micros[at % CALLS] = (performance.now() - from) * 1000;
  counts[verdict.decision] += 1;
}
if (counts.suspend > 0 || counts.allow === 0 || counts.require_approval === 0)
  throw new Error(`The verdicts are not those of these rules: ${JSON.stringify(counts)}`);
micros.sort();
const [p50, p99] = [0.5, 0.99].map((share) => Number(micros[Math.floor(CALLS * share)].toFixed(1)));
const { json } = parseArgs({ options: { json: { type: 'boolean' } } }).values;
console.log(json ? JSON.stringify({ p50, p99 }) : `${CALLS} decisions: median ${p50} µs, 99th percentile ${p99} µs.`);
