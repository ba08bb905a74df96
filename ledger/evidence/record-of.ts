import type { Tier } from '../../domain/words.ts';
import { DeclineWatch } from '../../policies/decline.ts';
import { cleanSamplesNeeded, errorBound, type Tally } from '../../policies/error-bound.ts';
import { type EarnedTier, isAbove } from '../../policies/promotion.ts';
import type { Db } from '../store/engine.ts';

/** How many of the latest samples are searched for a decline, before a promotion. */
const RECENT = 1000;

/** What evidence is kept apart by. */
export interface Ground {
  fingerprint: string;
  environment: string;
  useCase: string;
  category: string;
}

export function groundOf({ fingerprint, environment, useCase, category }: Ground): Ground {
  return { fingerprint, environment, useCase, category };
}

/** Which samples count. */
export interface Span {
  since: number;
  hasReplays: boolean;
}

function counting(db: Db, ground: Ground, { since, hasReplays }: Span) {
  return db
    .selectFrom('evidence')
    .where((where) => where.and({ ...groundOf(ground) }))
    .where('at', '>=', since)
    .$if(!hasReplays, (all) => all.where('source', '!=', 'replay'));
}

/** For each of the latest samples, oldest first, whether it was an error. */
export async function latestErrors(db: Db, ground: Ground, span: Span, limit: number): Promise<boolean[]> {
  const newestFirst = counting(db, ground, span).select('verdict').orderBy('at', 'desc').orderBy('position', 'desc');
  return (await newestFirst.limit(limit).execute()).map(({ verdict }) => verdict !== 'correct').reverse();
}

/** A tier that was lost is earned again on new samples alone. */
async function lastLossOf(db: Db, { fingerprint, useCase, category }: Ground, tier: Tier): Promise<number> {
  const demotions = await db
    .selectFrom('grants')
    .select(['demotedFrom', 'createdAt'])
    .where((where) => where.and({ fingerprint, useCase, category }))
    .where('demotedFrom', 'is not', null)
    .execute();
  const losses = demotions.filter(({ demotedFrom }) => demotedFrom && !isAbove(demotedFrom, tier));
  return Math.max(0, ...losses.map(({ createdAt }) => createdAt + 1));
}

export interface TrackRecord extends Tally {
  bound: number;
  /** 0 if the record is good enough for the tier. */
  cleanSamplesNeeded: number;
}

/** How a version stands toward a tier: on all that counts toward it, and on its latest samples by themselves. */
export async function recordOf(db: Db, ground: Ground, tier: EarnedTier, maxErrorRate: number): Promise<TrackRecord> {
  const since = await lastLossOf(db, ground, tier);
  // A log shows nothing of the live system, and is dated by its replay, so it could be from before the loss.
  const span = { since, hasReplays: tier !== 'auto' && since === 0 };
  const tally = await counting(db, ground, span)
    .select(({ fn }) => [fn.countAll<number>().as('samples'), fn.count<number>('errorKind').as('errors')])
    .executeTakeFirstOrThrow();
  const watch = new DeclineWatch(maxErrorRate);
  if (tally.errors > 0) for (const isError of await latestErrors(db, ground, span, RECENT)) watch.add(isError);
  const needed = Math.max(cleanSamplesNeeded(tally, maxErrorRate), watch.cleanSamplesNeeded);
  return { ...tally, bound: errorBound(tally), cleanSamplesNeeded: needed };
}
