import type { ChannelTerms } from '../../domain/notifications.ts';
import type { Ledger } from '../ledger.ts';
import { type Cursor, cursorAtEnd } from '../store/follow.ts';

/** A channel that comes back after longer than this is a new one, and hears nothing of the time between. */
export const FORGET_AFTER_MS = 7 * 86_400_000;

export interface Cursors {
  waits: Cursor;
  alerts: Cursor;
}

/** A new channel hears of what happens from now on, however much the store holds. A known one keeps its place. */
export async function registerChannel({ store, now }: Ledger, name: string, terms: ChannelTerms): Promise<void> {
  const { db } = store;
  const cursors: Cursors = { waits: await cursorAtEnd(db, 'waits'), alerts: await cursorAtEnd(db, 'alerts') };
  const latest = { terms: JSON.stringify(terms), seenAt: now() };
  await db
    .deleteFrom('channels')
    .where('seenAt', '<', now() - FORGET_AFTER_MS)
    .execute();
  await db
    .insertInto('channels')
    .values({ name, cursors: JSON.stringify(cursors), ...latest })
    .onConflict((conflict) => conflict.column('name').doUpdateSet(latest))
    .execute();
}

export async function markChannelsPresent({ store, now }: Ledger, names: readonly string[]): Promise<void> {
  if (names.length > 0)
    await store.db.updateTable('channels').set({ seenAt: now() }).where('name', 'in', names).execute();
}
