import { type Expression, type SelectQueryBuilder, type SqlBool, sql } from 'kysely';
import type { Page, Paging } from '../domain/route.ts';

/** Which tasks a caller may see: those of some identities, and those that they started. */
export interface Scope {
  subject: string;
  /** Undefined for every agent. */
  identities: readonly string[] | undefined;
}

/** The condition for a query that has `tasks` among its tables. */
export function inScope({ subject, identities }: Scope): Expression<SqlBool> {
  if (!identities) return sql`1 = 1`;
  // Given an index for each side, SQLite would fetch and sort all the tasks in scope for every page. `|| ''` hides one.
  return sql`(tasks.identity in (${sql.join(identities)}) or tasks.started_by || '' = ${subject})`;
}

/** Pages by a table's `position`, which stays right while rows are added. */
export async function fetchPage<Db, Table extends keyof Db, Row extends { position: number }>(
  query: SelectQueryBuilder<Db, Table, Row>,
  table: string,
  order: 'asc' | 'desc',
  { limit, cursor }: Paging,
): Promise<Page<Row>> {
  const position = sql.ref(`${table}.position`);
  const after = cursor === undefined ? query : query.where(position, order === 'asc' ? '>' : '<', Number(cursor));
  const rows = await after
    .orderBy(position, order)
    .limit(limit + 1)
    .execute();
  const items = rows.slice(0, limit);
  return { items, next: rows.length > limit ? String(items.at(-1)?.position) : null };
}
