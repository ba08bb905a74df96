import type { EndedSpan } from '../../domain/traces.ts';
import type { Ledger } from '../ledger.ts';
import { type Cursor, cursorAtEnd, follow } from '../store/follow.ts';
import { spansEndedBy } from './spans.ts';

const NAME = 'traces';
/** Its spans fit into one batch of the OpenTelemetry SDK's, whose queue drops what it cannot hold. */
const BATCH = 200;
/** Spans that could not be exported for this long are given up, as are those of a time when tracing was off. */
const KEEP_MS = 3_600_000;

/** From here on, the spans of what the journal records will be exported. */
export async function beginExport({ store: { db } }: Ledger): Promise<void> {
  const first = { name: NAME, revision: 0, state: JSON.stringify(await cursorAtEnd(db, 'journal')) };
  await db
    .insertInto('tallies')
    .values(first)
    .onConflict((conflict) => conflict.doNothing())
    .execute();
}

/** Passes on the spans that the journal's next entries end, and only then moves past those. Says whether there are more. */
export async function exportSpans(ledger: Ledger, send: (spans: EndedSpan[]) => Promise<void>): Promise<boolean> {
  const { db } = ledger.store;
  const stored = await db.selectFrom('tallies').selectAll().where('name', '=', NAME).executeTakeFirst();
  if (!stored) return beginExport(ledger).then(() => false);
  const now = ledger.now();
  const entries = db.selectFrom('journal').select(['position', 'taskId', 'seq', 'type', 'at', 'data']);
  const { rows, cursor, hasMore } = await follow(entries, 'journal', JSON.parse(stored.state) as Cursor, {
    limit: BATCH,
    now,
  });
  if (JSON.stringify(cursor) === stored.state) return false;

  const spans = await spansEndedBy(
    ledger,
    rows.filter(({ at }) => at > now - KEEP_MS),
  );
  if (spans.length > 0) await send(spans);
  const unmoved = db.updateTable('tallies').where((where) => where.and({ name: NAME, revision: stored.revision }));
  await unmoved.set({ revision: stored.revision + 1, state: JSON.stringify(cursor) }).execute();
  return hasMore;
}
