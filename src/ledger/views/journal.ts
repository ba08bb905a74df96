import { sql } from 'kysely';
import type { ListJournal } from '../../domain/requests.ts';
import type { JournalEntry, Page } from '../../domain/views.ts';
import { chainOf } from '../journal/append.ts';
import { finalPosition } from '../journal/scan.ts';
import type { Ledger } from '../ledger.ts';
import { fetchPage, inScope, type Scope } from './paging.ts';
import { iso, loadViewer } from './viewer.ts';

/** The positions between which a span of time lies. Clocks differ, so entries outside the span can lie there too. */
async function positionsOf({ store }: Ledger, fromMs: number, toMs: number): Promise<[number, number]> {
  const { first, last } = await store.db
    .selectFrom('journal')
    .select([sql<number | null>`min(position + 0)`.as('first'), sql<number | null>`max(position + 0)`.as('last')])
    .where('at', '>=', fromMs)
    .where('at', '<', toMs)
    .executeTakeFirstOrThrow();
  return [first ?? 0, last ?? 0];
}

export async function listJournal(ledger: Ledger, scope: Scope, filter: ListJournal): Promise<Page<JournalEntry>> {
  const { taskId, type, actor, since, until, order } = filter;
  const isOneTask = taskId !== undefined;
  // Entries of different tasks commit out of order. Stopping where all is final keeps a cursor from passing one by.
  let last = isOneTask || order === 'newest' ? Number.MAX_SAFE_INTEGER : await finalPosition(ledger);
  let query = ledger.store.db
    .selectFrom('journal')
    .leftJoin('tasks', 'tasks.id', 'journal.taskId')
    .selectAll('journal')
    .where(inScope(scope));

  // A column inside an expression is kept from its index, which leaves the planner only the narrowest one.
  if (isOneTask) query = query.where('chain', '=', chainOf(taskId));
  if (actor !== undefined) query = query.where(isOneTask ? sql`actor || ''` : sql`actor`, '=', actor);
  if (type !== undefined) query = query.where(isOneTask ? sql`type || ''` : sql`type`, '=', type);
  if (since !== undefined || until !== undefined) {
    const [fromMs, toMs] = [since ? Date.parse(since) : 0, until ? Date.parse(until) : Number.MAX_SAFE_INTEGER];
    query = query.where(sql`at + 0`, '>=', fromMs).where(sql`at + 0`, '<', toMs);
    if (!isOneTask) {
      const [first, latest] = await positionsOf(ledger, fromMs, toMs);
      query = query.where('journal.position', '>=', first);
      last = Math.min(last, latest);
    }
  }
  if (last < Number.MAX_SAFE_INTEGER) query = query.where('journal.position', '<=', last);
  const { items, next } = await fetchPage(query, 'journal', order === 'newest' ? 'desc' : 'asc', filter);

  const rows = items.map((row) => ({ ...row, digests: JSON.parse(row.digests) as Record<string, string> }));
  const viewer = await loadViewer(
    ledger,
    rows.flatMap((row) => row.taskId ?? []),
    rows.flatMap((row) => Object.values(row.digests)),
  );
  const entries = rows.map((row) => ({
    ...row,
    at: iso(row.at),
    taskId: row.taskId ?? undefined,
    data: JSON.parse(row.data),
    values: Object.fromEntries(
      Object.entries(row.digests).map(([name, ref]) => [name, viewer.value(row.taskId ?? '', ref)]),
    ),
  }));
  return { items: entries, next };
}
