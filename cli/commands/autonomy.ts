import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { readTextFile } from '../../config/files.ts';
import { DiffPolicy, type Draft, type PolicyDiff } from '../../domain/autonomy.ts';
import { percent } from '../../domain/percent.ts';
import { ROUTES } from '../../domain/routes.ts';
import { certificationLines, evidenceLines } from '../evidence-views.ts';
import { brief, type Columns, counted, table, toSeconds } from '../layout.ts';
import { command } from '../route-command.ts';
import { tell } from '../terminal.ts';

const { reviews, evidence, drafts, agents, policy } = ROUTES;

export const reviewCommands = [
  command(reviews.list, {
    columns: {
      id: (review) => review.id,
      status: (review) => review.status,
      kind: (review) => review.kind,
      agent: (review) => review.agent,
      tool: (review) => review.tool,
      input: (review) => brief(JSON.stringify(review.input)),
    },
  }),
  command(reviews.show),
  command(reviews.submit, { positional: ['verdict'], devKey: 'approverKey' }),
  command(reviews.apply, { devKey: 'approverKey' }),
];

export const evidenceCommands = [
  command(evidence.list, {
    positional: ['agent', 'category'],
    columns: {
      id: (sample) => sample.id,
      at: (sample) => toSeconds(sample.at),
      category: (sample) => sample.category,
      source: (sample) => sample.source,
      verdict: (sample) => sample.verdict,
      errorKind: (sample) => sample.errorKind,
      recordedBy: (sample) => sample.recordedBy,
    },
  }),
  command(evidence.curve, {
    positional: ['agent', 'category'],
    view: ({ points }) =>
      table(points, {
        at: (point) => toSeconds(point.at),
        samples: (point) => point.samples,
        errors: (point) => point.errors,
        errorRate: (point) => percent(point.errorRate),
        bound: (point) => percent(point.bound),
      }),
  }),
  command(evidence.record, { positional: ['agent'] }),
];

const draftColumns: Columns<Draft> = {
  id: (draft) => draft.id,
  task: (draft) => draft.taskId,
  agent: (draft) => draft.agent,
  tool: (draft) => draft.tool,
  review: (draft) => draft.review,
  orphaned: (draft) => toSeconds(draft.orphanedAt),
  input: (draft) => brief(JSON.stringify(draft.input)),
};

export const draftCommands = [
  command(drafts.list, { columns: draftColumns }),
  command(drafts.remove, {
    view: ({ dryRun, drafts: removed, hasMore }) => [
      ...(removed.length > 0 ? table(removed, draftColumns) : []),
      `${counted(removed.length, 'draft')} ${dryRun ? 'would be' : 'will be'} removed.${hasMore ? ' There are more.' : ''}`,
    ],
  }),
];

export const agentRecordCommands = [
  command(agents.evidence, { view: evidenceLines }),
  command(agents.certification, { view: certificationLines }),
  command(agents.certify, {
    fields: z.strictObject({}),
    async run({ api, id }) {
      const client = await api();
      let run = await client.agents.certify(id, { timeoutMs: 10_000 });
      if (run.status === 'running') tell([`The cases are still running. They need a worker of ${run.agent}.`]);
      while (run.status === 'running') run = await sleep(500).then(() => client.agents.certification(run.agent));
      return run;
    },
    view: certificationLines,
    failure: ({ status }) => status !== 'passed' && 'It gets no grant until it passes.',
  }),
];

function ruled({ decision, rules }: PolicyDiff['items'][number]['was']): string {
  return rules.length > 0 ? `${decision} (${rules.join(', ')})` : decision;
}

export const policyDiffCommand = command(policy.diff, {
  fields: DiffPolicy.pick({ since: true, agent: true }).extend({
    file: z.string().meta({ title: 'file', description: 'the proposed policy' }),
  }),
  positional: ['file'],
  async run({ api, fields }) {
    const request = { ...fields, source: await readTextFile(fields.file) };
    const all: PolicyDiff = { judged: 0, skipped: 0, items: [], next: null };
    do {
      const { judged, skipped, items, next } = await (await api()).policy.diff({
        ...request,
        cursor: all.next ?? undefined,
      });
      Object.assign(all, { judged: all.judged + judged, skipped: all.skipped + skipped, next });
      all.items.push(...items);
    } while (all.next !== null);
    return all;
  },
  view({ judged, skipped, items }) {
    const rows = table(items, {
      at: (item) => toSeconds(item.at),
      task: (item) => item.taskId,
      step: (item) => item.step,
      tool: (item) => item.tool,
      was: (item) => ruled(item.was),
      wouldBe: (item) => ruled(item.wouldBe),
      input: (item) => brief(JSON.stringify(item.input)),
    });
    const left = skipped > 0 ? ` ${counted(skipped, 'call')} could not be judged again.` : '';
    return [
      ...(items.length > 0 ? rows : []),
      `${items.length} of ${counted(judged, 'decision')} would change.${left}`,
    ];
  },
});
