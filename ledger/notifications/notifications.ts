import { PalierError } from '../../domain/errors.ts';
import type { Notification, NotificationStatus } from '../../domain/notifications.ts';
import type { Page, Paging } from '../../domain/route.ts';
import { agentName } from '../../domain/words.ts';
import { raiseAgentAlert } from '../alerts/alerts.ts';
import type { Ledger } from '../ledger.ts';
import { PALIER } from '../ledger.ts';
import { onSharedChain } from '../rights/transaction.ts';
import type { NotificationRow } from '../store/tables.ts';
import type { Scope } from '../viewer.ts';
import { fetchPage, iso } from '../viewer.ts';

const HOUR_MS = 3_600_000;

export function findUnsent({ store }: Ledger, id: string): Promise<NotificationRow | undefined> {
  const query = store.db.selectFrom('notifications').selectAll();
  return query.where('id', '=', id).where('status', '=', 'pending').executeTakeFirst();
}

export async function markObsolete({ store }: Ledger, id: string): Promise<void> {
  const unsent = store.db.updateTable('notifications').where('id', '=', id).where('status', '=', 'pending');
  await unsent.set({ status: 'obsolete' }).execute();
}

/** An attempt that got through counts even if the workflow gave up while it was under way. */
export async function recordAttempt({ store }: Ledger, id: string, error: string | undefined): Promise<void> {
  await store.db
    .updateTable('notifications')
    .set((row) => ({ attempts: row('attempts', '+', 1) }))
    .set(error === undefined ? { status: 'delivered', error: null } : { error })
    .where('id', '=', id)
    .where('status', '!=', 'delivered')
    .execute();
}

/**
 * Marks a notification as failed, and alerts its agent's owner, at most once an hour for one channel. That alert is
 * itself sent, and its own failure raises no other.
 */
export function recordFailed(ledger: Ledger, id: string, round: number): Promise<NotificationRow | undefined> {
  return onSharedChain(ledger, PALIER.subject, async (change) => {
    const { tx, now } = change;
    const row = await tx
      .updateTable('notifications')
      .set((row) => ({ status: 'failed', error: row.fn.coalesce('error', row.val('No worker sent it in time')) }))
      .where((where) => where.and({ id, round, status: 'pending' }))
      .returningAll()
      .executeTakeFirst();
    if (!row?.identity || !row.version) return row;
    const about = await tx.selectFrom('alerts').select('kind').where('id', '=', row.aboutId).executeTakeFirst();
    if (about?.kind === 'undelivered') return row;

    const { identity, version, channel } = row;
    await raiseAgentAlert(
      change,
      { identity, version },
      {
        kind: 'undelivered',
        occasion: `${channel} ${identity} ${Math.floor(now / HOUR_MS)}`,
        message: `A notification did not reach ${channel} (${row.error}). "palier notification list --status failed" shows each that did not.`,
      },
    );
    return row;
  });
}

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
