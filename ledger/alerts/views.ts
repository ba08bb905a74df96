import type { Alert } from '../../domain/alerts.ts';
import { PalierError } from '../../domain/errors.ts';
import type { Page, Paging } from '../../domain/route.ts';
import { type AlertKind, agentName, splitAgentName } from '../../domain/words.ts';
import type { Ledger } from '../ledger.ts';
import { fetchPage, type Scope } from '../paging.ts';
import type { AlertRow } from '../store/tables.ts';
import { iso } from '../viewer.ts';

function alertsIn({ store }: Ledger, { identities, subject }: Scope) {
  const all = store.db.selectFrom('alerts').leftJoin('tasks', 'tasks.id', 'alerts.taskId').selectAll('alerts');
  if (!identities) return all;
  return all.where((where) => where('alerts.identity', 'in', identities).or('tasks.startedBy', '=', subject));
}

function alertView(row: AlertRow): Alert {
  const { id, kind, message } = row;
  return {
    ...{ id, kind, agent: agentName(row), message },
    taskId: row.taskId ?? undefined,
    category: row.category ?? undefined,
    operationId: row.operationId ?? undefined,
    createdAt: iso(row.createdAt),
    acknowledgedBy: row.acknowledgedBy ?? undefined,
  };
}

export async function showAlert(ledger: Ledger, scope: Scope, id: string): Promise<Alert> {
  const row = await alertsIn(ledger, scope).where('alerts.id', '=', id).executeTakeFirst();
  if (!row) throw new PalierError('not_found', `There is no alert ${id}.`);
  return alertView(row);
}

export async function listAlerts(
  ledger: Ledger,
  scope: Scope,
  filter: Paging & { status?: string | undefined; kind?: AlertKind | undefined; agent?: string | undefined },
): Promise<Page<Alert>> {
  const { identity, version } = splitAgentName(filter.agent ?? '');
  const query = alertsIn(ledger, scope)
    .where((where) =>
      where.and({ kind: filter.kind, 'alerts.identity': identity || undefined, 'alerts.version': version }),
    )
    .$if(filter.status !== undefined, (all) =>
      all.where('acknowledgedBy', filter.status === 'open' ? 'is' : 'is not', null),
    );
  const { items, next } = await fetchPage(query, 'alerts', 'desc', filter);
  return { items: items.map(alertView), next };
}
