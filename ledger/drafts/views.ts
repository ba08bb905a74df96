import type { Draft, ListDrafts } from '../../domain/drafts.ts';
import type { Page } from '../../domain/route.ts';
import { agentName } from '../../domain/words.ts';
import type { Ledger } from '../ledger.ts';
import { fetchPage, inScope, type Scope } from '../paging.ts';
import { fingerprintsOf } from '../reviews/views.ts';
import { iso, isoOrAbsent, loadViewer } from '../viewer.ts';
import { type DraftRow, standingDrafts } from './orphans.ts';

export async function presentDrafts(ledger: Ledger, rows: readonly DraftRow[]): Promise<Draft[]> {
  const rights = await ledger.rights.read(ledger.store.db);
  const viewer = await loadViewer(
    ledger,
    rows.map(({ taskId }) => taskId),
    rows.flatMap((row) => [row.inputRef, row.outputRef]),
  );
  return rows.map(({ id, taskId, taskStatus, tool, review, ...row }) => ({
    ...{ id, taskId, taskStatus, agent: agentName(rights.agent(row.fingerprint)), tool },
    input: viewer.value(taskId, row.inputRef) ?? null,
    output: viewer.value(taskId, row.outputRef),
    createdAt: iso(row.createdAt),
    review: review === null || review === 'pending' ? undefined : review,
    orphanedAt: isoOrAbsent(row.orphanedAt),
  }));
}

export async function listDrafts(ledger: Ledger, scope: Scope, filter: ListDrafts): Promise<Page<Draft>> {
  const { drafts, orphanedAt } = standingDrafts(ledger.store.db);
  const query = drafts
    .where(inScope(scope))
    .$if(filter.orphans === true, (all) => all.where(orphanedAt, 'is not', null))
    .$if(filter.agent !== undefined, (all) =>
      all.where('steps.fingerprint', 'in', fingerprintsOf(ledger, String(filter.agent))),
    );
  const { items, next } = await fetchPage(query, 'operations', 'asc', filter);
  return { items: await presentDrafts(ledger, items), next };
}
