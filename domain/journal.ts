import { z } from 'zod';
import { LIMITS } from './limits.ts';
import { AUDITORS, get, Nothing, Paging, page, post, Time, Value } from './route.ts';
import { Name, TaskId } from './words.ts';

export const JournalEntry = z.object({
  position: z.int(),
  chain: z.string(),
  seq: z.int(),
  at: Time,
  type: z.string(),
  actor: z.string(),
  taskId: z.string().optional(),
  data: z.record(z.string(), Value),
  digests: z.record(z.string(), z.string()).describe('The keyed digest of each value that the entry refers to.'),
  values: z.record(z.string(), Value).describe('Those values, masked.'),
  previous: z.string(),
  hash: z.string(),
});
export type JournalEntry = z.infer<typeof JournalEntry>;

export const Checkpoint = z.object({
  position: z.int().nonnegative(),
  entries: z.int().nonnegative(),
  digest: z.string(),
  at: Time,
  signature: z.string(),
});
export type Checkpoint = z.infer<typeof Checkpoint>;

export const JournalReport = z.object({
  ok: z.boolean(),
  entries: z.int(),
  chains: z.int(),
  prunedValues: z.int().describe('How often an entry refers to a value that the retention rule has deleted.'),
  problems: z.array(z.object({ chain: z.string().optional(), seq: z.int().optional(), problem: z.string() })),
});
export type JournalReport = z.infer<typeof JournalReport>;

export const ListJournal = Paging.extend({
  taskId: TaskId.optional(),
  type: Name.optional(),
  actor: z
    .string()
    .min(1)
    .max(2 * LIMITS.nameLength + 1)
    .optional()
    .describe('Only what this person or agent did.'),
  since: z.iso.datetime({ offset: true }).optional().describe('Only from this time on, such as 2030-01-31T09:00:00Z.'),
  until: z.iso.datetime({ offset: true }).optional().describe('Only before this time.'),
  order: z.enum(['oldest', 'newest']).optional().describe('Which come first (default: oldest).'),
});
export type ListJournal = z.output<typeof ListJournal>;
export const VerifyAgainst = z.strictObject({ checkpoint: Checkpoint });

// biome-ignore format: one route a line reads as the table that it is
export const journalRoutes = {
  show: get('/v1/journal', AUDITORS, 'List journal entries, oldest first', ListJournal, page(JournalEntry)),
  verify: get('/v1/journal/verify', ['auditor'], 'Check every chain of the journal', Nothing, JournalReport),
  verifyAgainst: post('/v1/journal/verify', ['auditor'], 'Check the journal, and that it holds all that a checkpoint covers', VerifyAgainst, JournalReport),
  checkpoint: get('/v1/journal/checkpoint', ['auditor'], 'Sign a digest of the journal so far, to be kept elsewhere', Nothing, Checkpoint),
};
