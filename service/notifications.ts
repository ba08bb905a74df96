import { PalierError } from '../domain/errors.ts';
import { listNotifications, notificationView, showNotification } from '../ledger/notifications/notifications.ts';
import { newNotification } from '../ledger/notifications/owed.ts';
import type { Handlers } from './caller.ts';
import { hasRole, requireOwner } from './caller.ts';

/** These only record what is owed. The next sweep starts its delivery. */
export const notifications: Handlers<'notifications'> = {
  list: ({ ledger, caller }, filter) => listNotifications(ledger, caller, filter),

  async retry({ ledger, caller, id }) {
    const { db } = ledger.store;
    const { agent, status } = await showNotification(ledger, caller, id);
    if (!hasRole(caller, 'admin')) {
      if (agent === undefined) throw new PalierError('forbidden', 'Only an admin may send a test again.');
      requireOwner(caller, (await ledger.rights.read(db)).require(agent));
    }
    const row = await db
      .updateTable('notifications')
      .set((row) => ({ status: 'pending', dueAt: ledger.now(), round: row('round', '+', 1), error: null }))
      .where((where) => where.and({ id, status: 'failed' }))
      .returningAll()
      .executeTakeFirst();
    if (!row) throw new PalierError('wrong_status', `${id} is ${status}. Only one that has failed can be sent again.`);
    return notificationView(row);
  },

  async test({ ledger }, { channel }) {
    const { db } = ledger.store;
    const names = (await db.selectFrom('channels').select('name').orderBy('name').execute()).map(({ name }) => name);
    if (!names.includes(channel)) {
      const known = names.length > 0 ? `These are known: ${names.join(', ')}.` : 'None has any.';
      throw new PalierError('not_found', `No worker has ${channel} among its config's notifications. ${known}`);
    }
    const row = newNotification({ channel, event: 'test', createdAt: ledger.now() });
    await db.insertInto('notifications').values(row).execute();
    return notificationView(row);
  },
};
