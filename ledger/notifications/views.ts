import { PalierError } from '../../domain/errors.ts';
import type { Notification, NotificationStatus } from '../../domain/notifications.ts';
import type { Page, Paging } from '../../domain/route.ts';
import { agentName } from '../../domain/words.ts';
import type { Ledger } from '../ledger.ts';
import { fetchPage, type Scope } from '../paging.ts';
import type { NotificationRow } from '../store/tables/people.ts';
import { iso } from '../viewer.ts';

function notificationsIn({ store }: Ledger, { identities }: Scope) {
  const all = store.db.selectFrom('notifications').selectAll();
  return identities ? all.where('identity', 'in', identities) : all;
}

export function notificationView(row: NotificationRow): Notification {
  const { id, channel, event, identity, version, status, attempts } = row;
  return {
    ...{ id, channel, event, about: row.aboutId ?? undefined, taskId: row.taskId ?? undefined },
    agent: identity && version ? agentName({ identity, version }) : undefined,
    ...{ status, attempts, error: row.error ?? undefined, createdAt: iso(row.createdAt) },
  };
}

export async function showNotification(ledger: Ledger, scope: Scope, id: string): Promise<Notification> {
  const row = await notificationsIn(ledger, scope).where('id', '=', id).executeTakeFirst();
  if (!row) throw new PalierError('not_found', `There is no notification ${id}.`);
  return notificationView(row);
}

export async function listNotifications(
  ledger: Ledger,
  scope: Scope,
  { status, channel, taskId, ...paging }: Paging & { status?: NotificationStatus; channel?: string; taskId?: string },
): Promise<Page<Notification>> {
  const query = notificationsIn(ledger, scope).where((where) => where.and({ status, channel, taskId }));
  const { items, next } = await fetchPage(query, 'notifications', 'desc', paging);
  return { items: items.map(notificationView), next };
}
