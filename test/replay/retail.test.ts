import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { recorded } from '../support/recorded-runs.ts';
import { ROOT, useFolder } from './samples.ts';

const folder = useFolder();
const POLICY = join(ROOT, 'examples/retail/policy.yaml');
const isRecorded = existsSync(recorded('retail.jsonl'));
if (!isRecorded)
  process.stderr.write('The replay of the recorded retail runs is skipped: RECORDED_RUNS does not hold them.\n');

const sum = (counts) => Object.values<number>(counts).reduce((a, b) => a + b, 0);

test('the retail policy passes its cases', async () => {
  const cases = join(ROOT, 'examples/retail/cases.yaml');
  const { stdout } = await folder.palier('policy', 'test', cases, '--policy', POLICY, '--json');
  expect(JSON.parse(stdout).cases.map((result) => result.passed)).toEqual(Array(20).fill(true));
});

(isRecorded ? test : test.skip)(
  'every recorded retail call is accounted for, and the audit is clean',
  async () => {
    const { tasks, total, denials, policyWarnings, audit } = await folder.report(
      ...[recorded('retail.jsonl'), '--tools', recorded('retail.tools.json'), '--policy', POLICY],
      ...['--tier', 'approval', '--approve', 'ground-truth'],
    );
    expect(tasks).toEqual({ completed: 102 });
    expect(sum(total.outcomes)).toBe(818);
    expect(total.outcomes).toMatchObject({ failed: 0, notReached: 0 });
    expect(sum(total.writeFates.right) + sum(total.writeFates.wrong)).toBe(157);
    expect(total.writeFates.wrong.letThrough).toBe(0);
    expect(total.writeFates.right.byApprover).toBe(0);
    expect(total.approved).toBeGreaterThan(0);
    expect(audit).toMatchObject({ ok: true, writesRun: total.approved, journal: { ok: true } });
    // A rule that suspended a task would show as a denial with another code.
    expect(denials.filter(({ code }) => code !== 'policy_denied')).toEqual([]);
    expect(policyWarnings).toEqual([]);
  },
  300_000,
);
