import { PALIER } from '../actor.ts';
import { raiseAgentAlert } from '../alerts/alerts.ts';
import type { Ledger } from '../ledger.ts';
import { onSharedChain } from '../rights/transaction.ts';
import type { NotificationRow } from '../store/tables/people.ts';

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
