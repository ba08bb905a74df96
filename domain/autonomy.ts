import { z } from 'zod';
import { LIMITS } from './limits.ts';
import { Verdict } from './policy.ts';
import { Paging, PolicyFile, Reason } from './requests.ts';
import { AgentName, Effect, Name, TaskId, TaskStatus, Tier } from './words.ts';

// What the API accepts and answers about reviews, evidence, critical cases and drafts.

const Time = z.iso.datetime();
const Value = z.unknown();
/** A switch, which a query string gives as text. */
const flag = () =>
  z.preprocess((value) => (value === 'true' || value === 'false' ? value === 'true' : value), z.boolean());

export const Rating = z.enum(['correct', 'corrected', 'wrong']);
export type Rating = z.infer<typeof Rating>;

/** `sample` is an action that ran alone and was drawn for review; `report` is one that a person picked. */
export const ReviewKind = z.enum(['shadow', 'draft', 'sample', 'report']);
export type ReviewKind = z.infer<typeof ReviewKind>;

export const EvidenceSource = z.enum([...ReviewKind.options, 'approval', 'verification', 'undo', 'replay']);
export type EvidenceSource = z.infer<typeof EvidenceSource>;

export const Review = z.object({
  id: z.string().describe("The operation's ID."),
  kind: ReviewKind,
  status: z.enum(['pending', 'expired', ...Rating.options]),
  taskId: z.string(),
  step: z.int(),
  agent: z.string(),
  useCase: z.string(),
  objective: z.string(),
  startedBy: z.string(),
  tool: z.string(),
  effect: Effect,
  category: z.string(),
  input: Value,
  facts: Value,
  preview: Value.optional(),
  output: Value.optional(),
  resource: z.string().optional(),
  amount: z.number().optional(),
  hasRun: z.boolean(),
  canApply: z.boolean().describe('It is a draft that has not run, and has been neither found wrong nor applied.'),
  appliedAs: z.string().optional().describe('The task that applies it.'),
  errorKind: z.string().optional(),
  correction: Value.optional(),
  reason: z.string().optional(),
  reviewedBy: z.string().optional(),
  createdAt: Time,
  expiresAt: Time,
});
export type Review = z.infer<typeof Review>;

export const ListReviews = Paging.extend({
  status: Review.shape.status.optional(),
  kind: ReviewKind.optional(),
  agent: AgentName.optional(),
  taskId: TaskId.optional(),
});
export type ListReviews = z.output<typeof ListReviews>;

export const SubmitReview = Reason.extend({
  verdict: Rating,
  errorKind: Name.optional().describe('What kind of error it was, such as wrong_target. Not for a correct call.'),
  input: z.record(z.string(), z.unknown()).optional().describe('For a corrected call: the fields as they should be.'),
  apply: z.boolean().optional().describe('Also run the accepted draft, as a call that you have approved.'),
});
export type SubmitReview = z.output<typeof SubmitReview>;

export const Sample = z.object({
  id: z.string().describe("The operation's ID, or a digest of the replayed call."),
  agent: z.string(),
  useCase: z.string(),
  category: z.string(),
  source: EvidenceSource,
  verdict: Rating,
  errorKind: z.string().optional(),
  taskId: z.string().optional(),
  recordedBy: z.string(),
  at: Time,
});
export type Sample = z.infer<typeof Sample>;

export const ListEvidence = Paging.extend({
  agent: AgentName,
  useCase: Name.optional(),
  category: Name.optional(),
  source: EvidenceSource.optional(),
  verdict: Rating.optional(),
});
export type ListEvidence = z.output<typeof ListEvidence>;

export const RecordEvidence = z.strictObject({
  agent: AgentName,
  useCase: Name.optional(),
  samples: z
    .array(
      z.strictObject({
        key: z.string().min(1).max(LIMITS.idLength),
        tool: Name,
        verdict: z.enum(['correct', 'wrong']),
        errorKind: Name.optional(),
      }),
    )
    .max(LIMITS.pageSize)
    .describe('Replayed writes, each under a key of its own, by which it counts once.'),
});
export type RecordEvidence = z.output<typeof RecordEvidence>;
export const Recorded = z.object({ added: z.int(), known: z.int(), unknownTools: z.array(z.string()) });

export const CurveOf = z.strictObject({ agent: AgentName, category: Name, useCase: Name.optional() });
export const Curve = z.object({
  points: z
    .array(z.object({ at: Time, samples: z.int(), errors: z.int(), errorRate: z.number(), bound: z.number() }))
    .describe('The running totals, oldest first, at up to 100 moments.'),
});
export type Curve = z.infer<typeof Curve>;

export const CategoryEvidence = z.object({
  useCase: z.string(),
  category: z.string(),
  tier: Tier,
  grantId: z.string().optional(),
  override: z.string().optional(),
  maxTier: Tier,
  maxErrorRate: z.object({ draft: z.number(), approval: z.number(), auto: z.number() }),
  samples: z.int(),
  errors: z.int(),
  errorsByKind: z.record(z.string(), z.int()),
  samplesBySource: z.record(z.string(), z.int()),
  unreviewed: z.int().describe('Calls that were sent for review and got none.'),
  bound: z.number().describe('The true error rate is below this, with 95% confidence however often it is looked at.'),
  next: z
    .object({
      tier: Tier,
      maxErrorRate: z.number(),
      samples: z.int().describe('Those that count toward this tier.'),
      bound: z.number(),
      cleanSamplesNeeded: z.int(),
      obstacles: z.array(z.string()).describe('What else stands in the way.'),
      eligible: z.boolean(),
    })
    .optional(),
});
export type CategoryEvidence = z.infer<typeof CategoryEvidence>;

export const Certification = z.object({
  agent: z.string(),
  status: z.enum(['undeclared', 'not_run', 'running', 'passed', 'failed']),
  file: z.string().optional(),
  requestedBy: z.string().optional(),
  startedAt: Time.optional(),
  cases: z.array(
    z.object({
      name: z.string(),
      passed: z.boolean(),
      detail: z.string(),
      calls: z.array(z.object({ call: z.string(), input: Value })),
    }),
  ),
});
export type Certification = z.infer<typeof Certification>;
export const Certify = z.strictObject({
  timeoutMs: z.int().min(0).max(60_000).default(60_000).describe('How long to wait for the result.'),
});

export const EvidenceOf = z.strictObject({ useCase: Name.optional() });
export const AgentEvidence = z.object({
  agent: z.string(),
  fingerprint: z.string(),
  certification: Certification.shape.status,
  outcomes: z
    .object({
      tasks: z.int(),
      completed: z.int().describe('Ended as completed or shadowed.'),
      abstained: z.int().describe('Stopped to ask at least once.'),
      wrongGuesses: z.int().describe('Made a call that was found wrong, or had to be corrected.'),
      completionRate: z.number(),
      abstentionRate: z.number(),
      wrongGuessRate: z.number(),
    })
    .describe('Each rate is a share of all tasks. A task can count in several.'),
  categories: z.array(CategoryEvidence),
});
export type AgentEvidence = z.infer<typeof AgentEvidence>;

export const Draft = z.object({
  id: z.string(),
  taskId: z.string(),
  taskStatus: TaskStatus,
  agent: z.string(),
  tool: z.string(),
  input: Value,
  output: Value.optional(),
  createdAt: Time,
  review: Rating.optional(),
  orphanedAt: Time.optional().describe(
    'Since when its task has ended or its agent is suspended, if nobody accepted it.',
  ),
});
export type Draft = z.infer<typeof Draft>;

export const ListDrafts = Paging.extend({
  orphans: flag()
    .optional()
    .describe('Only those that nobody has accepted, whose task has ended or agent is suspended.'),
  agent: AgentName.optional(),
});
export type ListDrafts = z.output<typeof ListDrafts>;

export const RemoveDrafts = z.strictObject({
  dryRun: z.boolean().optional().describe('List what would be removed, and remove nothing.'),
  olderThanMs: z.int().min(0).max(LIMITS.durationMs).optional().describe("Default: the policy's retention rule."),
});
export const RemovedDrafts = z.object({ dryRun: z.boolean(), drafts: z.array(Draft), hasMore: z.boolean() });

export const DiffPolicy = PolicyFile.extend({
  since: z.iso.datetime({ offset: true }).optional().describe('Only calls from this time on.'),
  agent: AgentName.optional(),
  cursor: Paging.shape.cursor,
});
export type DiffPolicy = z.output<typeof DiffPolicy>;

const Ruled = Verdict.pick({ decision: true, rules: true });
export const PolicyDiff = z.object({
  judged: z.int(),
  skipped: z
    .int()
    .describe('Calls that cannot be put back as they were: their values were pruned, or their earlier steps undone.'),
  items: z.array(
    z.object({
      taskId: z.string(),
      step: z.int(),
      agent: z.string(),
      tool: z.string(),
      input: Value,
      at: Time,
      was: Ruled,
      wouldBe: Ruled,
    }),
  ),
  next: z.string().nullable(),
});
export type PolicyDiff = z.infer<typeof PolicyDiff>;

export const Undo = Reason.extend({
  errorKind: Name.optional().describe("Counts the write as the agent's error, of this kind."),
});
export type Undo = z.output<typeof Undo>;
