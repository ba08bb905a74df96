import { newId } from '../../domain/ids.ts';
import type { MessageRow } from '../store/tables.ts';
import type { TaskChange } from '../tasks/change.ts';
import { bury, notify } from './messages.ts';

// The sender's side of mail. A message has a `dueAt` until its sender has learnt what became of it.

const RINGS = 2;

async function update({ tx }: TaskChange, message: MessageRow, fields: Partial<MessageRow>): Promise<void> {
  await tx.updateTable('messages').set(fields).where('id', '=', message.id).execute();
}

async function reportDead(change: TaskChange, message: MessageRow, reason: string): Promise<void> {
  const { id: messageId, taskId: to } = message;
  await update(change, message, { dueAt: null });
  await notify(change, change.task.id, `Your message ${messageId} to ${to} was not taken in (${reason}).`, {
    code: reason,
    messageId,
    to,
  });
  change.note('message.undelivered', { messageId, to, reason });
}

/** Gives the time at which the message needs another look, if it does. */
async function follow(change: TaskChange, message: MessageRow): Promise<number | undefined> {
  const { id: messageId, taskId: to, status, reason, dueAt, rings } = message;
  if (status === 'taken') {
    await update(change, message, { dueAt: null });
    change.note('message.acknowledged', { messageId, to });
  } else if (status === 'dead') {
    await reportDead(change, message, String(reason));
  } else if (change.now < Number(dueAt)) {
    return Number(dueAt);
  } else if (rings < RINGS) {
    const next = change.now + change.agent.limits.ackMs;
    await update(change, message, { dueAt: next, rings: rings + 1 });
    change.ring('message', newId('again'), to);
    change.note('message.retried', { messageId, to });
    return next;
  } else {
    // If it has just been taken in or sent back, the next look finds out which.
    if (!(await bury(change, message, 'unacknowledged'))) return change.now;
    await reportDead(change, message, 'unacknowledged');
  }
  return undefined;
}

/** Notes acknowledgements, rings again for what is overdue, and tells the agent of what will never arrive. */
export async function followSentMail(change: TaskChange): Promise<void> {
  const { tx, task } = change;
  if (task.mailDueAt === null) return;
  const sent = await tx
    .selectFrom('messages')
    .selectAll()
    .where('fromTask', '=', task.id)
    .where('dueAt', 'is not', null)
    .orderBy('position')
    .execute();
  const times: number[] = [];
  for (const message of sent) {
    const time = await follow(change, message);
    if (time !== undefined) times.push(time);
  }
  task.mailDueAt = times.length > 0 ? Math.min(...times) : null;
}
