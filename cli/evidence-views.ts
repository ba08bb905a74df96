import type { AgentEvidence, Certification } from '../domain/agents.ts';
import type { CategoryEvidence } from '../domain/evidence.ts';
import { percent } from '../domain/text.ts';
import { brief, counted, table } from './layout.ts';

function tally(counts: Record<string, number>): string {
  return Object.entries(counts)
    .map(([name, count]) => `${name} ${count}`)
    .join(', ');
}

function outlook({ next, tier, maxTier }: CategoryEvidence): string | undefined {
  if (!next) return undefined;
  if (tier === maxTier) return 'capped';
  if (next.cleanSamplesNeeded > 0) return `${next.tier} in ${next.cleanSamplesNeeded} clean`;
  return `${next.tier} ${next.eligible ? 'can be signed' : 'is barred'}`;
}

export function categoryLines(categories: readonly CategoryEvidence[]): string[] {
  if (categories.length === 0) return ['It only reads, so it needs no grant.'];
  const hasUseCases = new Set(categories.map(({ useCase }) => useCase)).size > 1;
  const rows = table(categories, {
    ...(hasUseCases ? { useCase: (row) => row.useCase } : {}),
    category: (row) => row.category,
    tier: (row) => (row.override === undefined ? row.tier : `${row.tier} (override)`),
    samples: (row) => row.samples,
    right: (row) => row.samples - row.errors,
    bound: (row) => percent(row.bound),
    next: outlook,
    unreviewed: (row) => row.unreviewed,
    sources: (row) => tally(row.samplesBySource),
    errors: (row) => tally(row.errorsByKind),
  });
  const obstacles = [...new Set(categories.flatMap(({ next }) => next?.obstacles ?? []))];
  return [...rows, ...(obstacles.length > 0 ? ['', ...obstacles] : [])];
}

export function evidenceLines({ agent, certification, outcomes, categories }: AgentEvidence): string[] {
  const { tasks, completionRate, abstentionRate, wrongGuessRate } = outcomes;
  const rates = `${percent(completionRate)} completed, ${percent(abstentionRate)} abstained, ${percent(wrongGuessRate)} guessed wrong`;
  return [
    `${agent}: ${counted(tasks, 'task')}${tasks > 0 ? `; ${rates}` : ''}. Critical cases: ${certification.replace('_', ' ')}.`,
    '',
    ...categoryLines(categories),
  ];
}

export function certificationLines({ agent, status, cases }: Certification): string[] {
  const lines = cases.flatMap(({ name, passed, detail, calls }) => {
    if (passed) return [`pass  ${name}`];
    const made = calls.map(({ call, input }) => `        ${call} ${brief(JSON.stringify(input), 200)}`);
    return [`FAIL  ${name}`, `      ${detail}`, ...made];
  });
  const summaries = {
    undeclared: `${agent} declares no critical cases.`,
    not_run: `${agent} has not run its critical cases.`,
    running: `${agent} is running its critical cases.`,
    passed: `${agent} has passed its ${counted(cases.length, 'critical case')}.`,
    failed: `${agent} has failed ${cases.filter(({ passed }) => !passed).length} of its ${counted(cases.length, 'critical case')}.`,
  };
  return [...lines, summaries[status]];
}
