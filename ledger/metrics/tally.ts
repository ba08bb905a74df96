import { setImmediate as yieldTurn } from 'node:timers/promises';
import type { Ledger } from '../ledger.ts';
import { type Cursor, cursorAtEnd, follow } from '../store/follow.ts';
import { FAMILIES, type Sample, samplesOf } from './samples.ts';

const NAME = 'metrics';
const BATCH = 1000;
/** How much of the journal the very first scrape of a store counts. */
const FIRST_ENTRIES = 20_000;
/** A scrape reads no further batch after this long, and leaves the rest to the next. */
const BUDGET_MS = 1000;

/** By the JSON of name and labels. A counter has its total; a histogram its sum, its count, and a count for each bucket. */
export type Totals = Record<string, number[]>;

interface StoredTotals {
  cursor: Cursor;
  totals: Totals;
}

export function add(totals: Totals, [name, labels, value]: Sample): void {
  const { buckets } = FAMILIES[name];
  const key = JSON.stringify([name, labels]);
  const parts = buckets ? [value, 1, ...buckets.map((bound) => Number(value <= bound))] : [value];
  totals[key] = parts.map((part, at) => part + (totals[key]?.[at] ?? 0));
}

async function loadTally({ store: { db } }: Ledger): Promise<StoredTotals & { revision: number }> {
  const stored = db.selectFrom('tallies').selectAll().where('name', '=', NAME);
  let row = await stored.executeTakeFirst();
  if (!row) {
    const first: StoredTotals = { cursor: await cursorAtEnd(db, 'journal', FIRST_ENTRIES), totals: {} };
    const insert = db.insertInto('tallies').values({ name: NAME, revision: 0, state: JSON.stringify(first) });
    await insert.onConflict((conflict) => conflict.doNothing()).execute();
    row = await stored.executeTakeFirstOrThrow();
  }
  return { ...JSON.parse(row.state), revision: row.revision };
}

/**
 * Adds the journal's new entries to the stored totals, and gives those. Nothing is counted where it happens, so a call
 * pays nothing, no count dies with a process, and every server reports the same.
 */
export async function tallyJournal(ledger: Ledger, budgetMs = BUDGET_MS): Promise<{ totals: Totals; backlog: number }> {
  const { db } = ledger.store;
  const stopAt = performance.now() + budgetMs;
  const { revision, ...loaded } = await loadTally(ledger);
  const before = JSON.stringify(loaded.cursor);
  const entries = db.selectFrom('journal').select(['position', 'at', 'type', 'taskId', 'data']);
  let tally: StoredTotals = loaded;
  let hasMore = true;
  do {
    const read = await follow(entries, 'journal', tally.cursor, { limit: BATCH, now: ledger.now() });
    for (const sample of await samplesOf(db, await ledger.rights.read(db), read.rows)) add(tally.totals, sample);
    tally.cursor = read.cursor;
    hasMore = read.hasMore;
    await yieldTurn();
  } while (hasMore && performance.now() < stopAt);

  if (JSON.stringify(tally.cursor) !== before) {
    const saved = await db
      .updateTable('tallies')
      .set({ revision: revision + 1, state: JSON.stringify(tally) })
      .where((where) => where.and({ name: NAME, revision }))
      .returning('name')
      .executeTakeFirst();
    // Another server was quicker. Only stored totals are reported, so that no counter is ever seen to fall.
    if (!saved) tally = await loadTally(ledger);
  }
  const backlog = hasMore ? (await cursorAtEnd(db, 'journal')).position - tally.cursor.position : 0;
  return { totals: tally.totals, backlog };
}
