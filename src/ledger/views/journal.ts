import type { Paging } from '../../domain/requests.ts';
import type { JournalEntry, Page } from '../../domain/views.ts';
import { chainOf } from '../journal/append.ts';
import { finalPosition } from '../journal/scan.ts';
import type { Ledger } from '../ledger.ts';
import { fetchPage, inScope, type Scope } from './paging.ts';
import { iso, loadViewer } from './viewer.ts';

export interface JournalFilter extends Paging {
  taskId?: string | undefined;
  type?: string | undefined;
}

export async function listJournal(ledger: Ledger, scope: Scope, filter: JournalFilter): Promise<Page<JournalEntry>> {
  const { taskId, type } = filter;
  // Entries of different tasks commit out of order. Stopping where all is final keeps a cursor from passing one by.
  const last = taskId === undefined ? await finalPosition(ledger) : Number.MAX_SAFE_INTEGER;
  const query = ledger.store.db
    .selectFrom('journal')
    .leftJoin('tasks', 'tasks.id', 'journal.taskId')
    .selectAll('journal')
    .where(inScope(scope))
    .where('journal.position', '<=', last)
    .where((where) => where.and({ chain: taskId === undefined ? undefined : chainOf(taskId), type }));
  const { items, next } = await fetchPage(query, 'journal', 'asc', filter);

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
