import { type SelectQueryBuilder, sql } from 'kysely';
import type { Db } from './engine.ts';

/** Far longer than any transaction lasts. A position still missing by then was rolled back. */
const GAP_MS = 10 * 60_000;
/** The newest are kept, since only a transaction in flight can fill one. */
const MAX_GAPS = 500;

/** How far a table has been read. */
export interface Cursor {
  position: number;
  /** Positions that were passed while they had no row. */
  gaps: [from: number, to: number, noticedAt: number][];
}

/** A cursor that leaves out what a table holds already, but for its last `keep` positions. */
export async function cursorAtEnd(db: Db, table: 'waits' | 'alerts' | 'journal', keep = 0): Promise<Cursor> {
  const last = await db.selectFrom(table).select('position').orderBy('position', 'desc').limit(1).executeTakeFirst();
  return { position: Math.max(0, (last?.position ?? 0) - keep), gaps: [] };
}

function without(gaps: Cursor['gaps'], positions: readonly number[]): Cursor['gaps'] {
  return gaps.flatMap(([from, to, noticedAt]) => {
    const edges = [from - 1, ...positions.filter((position) => from <= position && position <= to), to + 1];
    const spans = edges.slice(1).map((edge, at): Cursor['gaps'][0] => [Number(edges[at]) + 1, edge - 1, noticedAt]);
    return spans.filter(([first, last]) => first <= last);
  });
}

/**
 * Reads each row of a table once, at a cost that depends only on how many are new. PostgreSQL hands out positions in
 * one order and may commit them in another, so a position that was missing is looked for again. The query must leave
 * out no row.
 */
export async function follow<Tables, Table extends keyof Tables, Row extends { position: number }>(
  query: SelectQueryBuilder<Tables, Table, Row>,
  table: string,
  cursor: Cursor,
  { limit, now }: { limit: number; now: number },
): Promise<{ rows: Row[]; cursor: Cursor; hasMore: boolean }> {
  const column = sql.ref(`${table}.position`);
  const spans = cursor.gaps.map(([from, to]) => sql`${column} between ${from} and ${to}`);
  const late = spans.length > 0 ? await query.where(sql<boolean>`(${sql.join(spans, sql` or `)})`).execute() : [];
  const fresh = await query.where(column, '>', cursor.position).orderBy(column).limit(limit).execute();

  const rows = [...late.sort((a, b) => a.position - b.position), ...fresh];
  const position = fresh.at(-1)?.position ?? cursor.position;
  const open = cursor.gaps.filter(([, , noticedAt]) => now - noticedAt < GAP_MS);
  const gaps = without(
    [...open, [cursor.position + 1, position, now]],
    rows.map((row) => row.position),
  );
  return { rows, cursor: { position, gaps: gaps.slice(-MAX_GAPS) }, hasMore: fresh.length === limit };
}
