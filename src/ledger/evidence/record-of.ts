import type { Tier } from '../../domain/words.ts';
import { DeclineWatch } from '../../policies/decline.ts';
import { cleanSamplesNeeded, errorBound, type Tally } from '../../policies/error-bound.ts';
import { type EarnedTier, isAbove } from '../../policies/promotion.ts';
import type { Db } from '../../store/engine.ts';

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

/** The samples that count toward a tier. A replayed log shows nothing of the live system, so never toward `auto`. */
function counting(db: Db, ground: Ground, tier: Tier, since: number) {
  return db
    .selectFrom('evidence')
    .where((where) => where.and({ ...groundOf(ground) }))
    .where('at', '>=', since)
    .$if(tier === 'auto', (all) => all.where('source', '!=', 'replay'));
}

/** For each of the latest samples, oldest first, whether it was an error. */
export async function latestErrors(
  db: Db,
  ground: Ground,
  tier: Tier,
  since: number,
  limit: number,
): Promise<boolean[]> {
  const newestFirst = counting(db, ground, tier, since)
    .select('verdict')
    .orderBy('at', 'desc')
    .orderBy('position', 'desc');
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
  const tally = await counting(db, ground, tier, since)
    .select(({ fn }) => [fn.countAll<number>().as('samples'), fn.count<number>('errorKind').as('errors')])
    .executeTakeFirstOrThrow();
  const watch = new DeclineWatch(maxErrorRate);
  if (tally.errors > 0) for (const isError of await latestErrors(db, ground, tier, since, RECENT)) watch.add(isError);
  const needed = Math.max(cleanSamplesNeeded(tally, maxErrorRate), watch.cleanSamplesNeeded);
  return { ...tally, bound: errorBound(tally), cleanSamplesNeeded: needed };
}
