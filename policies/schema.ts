import { z } from 'zod';
import { LIMITS } from '../domain/limits.ts';
import { FieldPath } from '../domain/origins.ts';
import { RuleDecision } from '../domain/policy.ts';
import { AgentName, Name, Subject, Text, Tier } from '../domain/words.ts';
import { isTimeZone } from './time-zones.ts';

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const NOT_A_DURATION = 'must be a duration such as 500ms, 30s, 5m, 24h or 7d, above zero and at most ten years';
const NOT_A_CONDITION = 'must be a condition; leave the key out to match every call';

const Duration = z
  .string(NOT_A_DURATION)
  .transform((text) => {
    const [, count, unit = ''] = /^(\d+(?:\.\d+)?)(ms|s|m|h|d)$/.exec(text) ?? [];
    return Math.round(Number(count ?? 0) * (UNIT_MS[unit] ?? 0));
  })
  .refine((ms) => ms > 0 && ms <= LIMITS.durationMs, NOT_A_DURATION);

/** An empty list is a mistake far more often than it is meant, and must never be taken for "all". */
function selection(name: z.ZodString, what: string) {
  const message = `must list at least one ${what}; leave the key out to mean every ${what}`;
  return z.array(name, message).min(1, message).optional();
}

/** The entries are validated one by one, so that a fault in one hides none in another. */
export const Sections = z.strictObject(
  {
    rules: z.array(z.unknown(), 'must be a list').nullish(),
    caps: z.array(z.unknown(), 'must be a list').nullish(),
    categories: z.record(z.string(), z.unknown(), 'must be a map').nullish(),
    known: z.unknown().optional(),
    alerts: z.unknown().optional(),
    retention: z.unknown().optional(),
  },
  'must be a map of rules, caps and categories',
);

export const RuleEntry = z
  .strictObject({
    id: Name,
    decision: RuleDecision,
    agents: selection(AgentName, 'agent'),
    tools: selection(Name, 'tool'),
    when: z.union([z.string().regex(/\S/, NOT_A_CONDITION), z.boolean()], NOT_A_CONDITION).optional(),
    priority: z.int().optional(),
    reason: Text.optional(),
    /** The sensitive arguments whose origin does not matter where it matches. */
    waives: z.array(FieldPath).min(1).optional(),
  })
  .refine(({ decision, waives }) => decision !== 'deny' || !waives, {
    path: ['waives'],
    error: 'is for a rule that lets a call pass',
  });

/** Values that need no other origin. A number is refused, since YAML would drop its leading zeros. */
export const KnownEntry = z
  .array(
    z
      .string('must be text, in quotes')
      .trim()
      .min(1)
      .max(2000)
      .regex(/^(\*@)?[^*]*(\/\*)?$/, 'may have a * only at the end, after a /'),
    'must be a list',
  )
  .max(1000);

const Identity = AgentName.regex(/^[^@]*$/, 'must name no version, because a cap counts across versions');

export const CapEntry = z
  .strictObject({
    id: Name,
    agents: selection(Identity, 'agent'),
    tools: selection(Name, 'tool'),
    calls: z.int().nonnegative().optional(),
    amount: z.number().nonnegative().optional(),
    window: z.enum(['day', 'hour']).default('day'),
    per: z.literal('resource').optional(),
    timeZone: z.string().refine(isTimeZone, 'must be a time zone such as Europe/Paris').default('UTC'),
  })
  .refine((cap) => cap.calls !== undefined || cap.amount !== undefined, 'a cap needs calls, amount or both');

const ErrorRate = z.number().gt(0).max(1).optional();

export const CategoryEntry = z.strictObject({
  maxErrorRate: z.strictObject({ draft: ErrorRate, approval: ErrorRate, auto: ErrorRate }).optional(),
  maxTier: Tier.optional(),
  review: z.strictObject({ sample: z.number().min(0).max(1).optional(), expiresIn: Duration.optional() }).optional(),
  approval: z
    .strictObject({
      approvers: z.int().positive().optional(),
      expiresIn: Duration.optional(),
      /** Only these people, and the members of these groups, may decide. */
      people: z.array(Subject).min(1).optional(),
      groups: z.array(z.string().min(1).max(LIMITS.idLength)).min(1).optional(),
    })
    .refine(({ approvers = 1, people, groups }) => !people || groups || new Set(people).size >= approvers, {
      path: ['people'],
      error: 'names fewer people than must approve, so no call could be approved',
    })
    .optional(),
});
export type Category = z.output<typeof CategoryEntry>;

export const AlertsEntry = z.strictObject({
  /** Of one agent version, within an hour. */
  denials: z.int().positive().default(10),
  /** An identity's calls within an hour are unusual from `min` on, if they are `factor` times its usual. */
  volume: z.strictObject({ min: z.int().positive().default(200), factor: z.number().gt(1).default(5) }).prefault({}),
});
export type AlertTerms = z.output<typeof AlertsEntry>;

/** What is left out is kept for good. */
export const RetentionEntry = z.strictObject({ orphanDrafts: Duration.optional(), values: Duration.optional() });
export type Retention = z.output<typeof RetentionEntry>;
