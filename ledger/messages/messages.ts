import type { Message } from '../../domain/decision.ts';
import { newId } from '../../domain/ids.ts';
import type { JsonObject } from '../../domain/json.ts';
import { raiseAlert } from '../alerts/alerts.ts';
import { PALIER } from '../ledger.ts';
import type { MessageRow } from '../store/task-rows.ts';
import type { TaskChange } from '../tasks/change.ts';
import { readTasks } from '../teams/family.ts';

// The recipient's side of mail. A message leaves `pending` only under the lock on its mailbox, so it is read or dead,
// never both.

type Envelope = Pick<MessageRow, 'taskId' | 'sender'> &
  Partial<Pick<MessageRow, 'id' | 'fromTask' | 'hops' | 'dueAt' | 'beforeStep' | 'origin'>>;

export async function storeMessage(change: TaskChange, envelope: Envelope, body: JsonObject): Promise<MessageRow> {
  const blank = { id: newId('msg'), fromTask: null, hops: 0, dueAt: null, rings: 1, takenTurn: null, reason: null };
  const message: MessageRow = {
    ...blank,
    ...envelope,
    beforeStep: envelope.beforeStep ?? null,
    origin: envelope.origin ?? null,
    status: 'pending',
    bodyRef: change.seal(body, [], { isTyped: !envelope.fromTask && envelope.sender !== PALIER.subject }),
    sentAt: change.now,
  };
  await change.tx.insertInto('messages').values(message).execute();
  change.hasMail ||= message.taskId === change.task.id;
  return message;
}

/** Tells a task's agent of something that went wrong with its mail. */
export async function notify(change: TaskChange, taskId: string, message: string, error: JsonObject): Promise<void> {
  const { id } = await storeMessage(change, { taskId, sender: PALIER.subject }, { message, error });
  if (taskId !== change.task.id) change.signal('message', id, taskId);
}

function lockMailbox({ tx }: TaskChange, taskId: string): void {
  tx.lock(`mail:${taskId}`);
}

function pendingMail({ tx, task }: TaskChange) {
  return tx
    .selectFrom('messages')
    .selectAll()
    .where('taskId', '=', task.id)
    .where('status', '=', 'pending')
    .orderBy('position');
}

export async function unreadFrom(change: TaskChange): Promise<string[]> {
  return (await pendingMail(change).execute()).map(({ sender }) => sender);
}

interface Mailbox {
  /** The messages that earlier decisions read, in that order, then the new ones. */
  messages: Message[];
  newIds: string[];
}

export async function readMailbox(change: TaskChange): Promise<Mailbox> {
  if (!change.hasMail) return { messages: [], newIds: [] };
  const stored = await change.tx
    .selectFrom('messages')
    .selectAll()
    .where('taskId', '=', change.task.id)
    .where('status', '!=', 'dead')
    .orderBy('position')
    .execute();
  const turnOf = (row: MessageRow): number => row.takenTurn ?? change.task.turn;
  const rows = stored.sort((a, b) => turnOf(a) - turnOf(b));
  const fresh = rows.filter(({ status }) => status === 'pending');
  for (const sender of await readTasks(
    change,
    fresh.flatMap(({ fromTask }) => fromTask ?? []),
  ))
    change.learnSecretsOf(sender);

  const messages: Message[] = [];
  for (const { id, sender, fromTask, bodyRef, status } of rows) {
    const body = (await change.open(bodyRef)) as { message: string };
    messages.push({ from: sender, ...body, ...(fromTask ? { id, isNew: status === 'pending' } : {}) });
  }
  return { messages, newIds: fresh.map(({ id }) => id) };
}

function signalSenders(change: TaskChange, messages: readonly MessageRow[]): void {
  for (const sender of new Set(messages.flatMap(({ fromTask }) => fromTask ?? [])))
    change.signal('message', newId('ack'), sender);
}

/** Acknowledges the mail that a decision was made on. Says false if some of it was given up meanwhile. */
export async function markTaken(change: TaskChange, ids: readonly string[]): Promise<boolean> {
  if (ids.length === 0) return true;
  const { tx, task } = change;
  lockMailbox(change, task.id);
  const seen = new Set(ids);
  const messages = (await pendingMail(change).execute()).filter(({ id }) => seen.has(id));
  if (messages.length < seen.size) return false;

  await tx.updateTable('messages').set({ status: 'taken', takenTurn: task.turn }).where('id', 'in', ids).execute();
  // A person's word ends a chain of messages; a notice neither ends nor lengthens it.
  for (const { sender, fromTask, hops } of messages) {
    if (sender !== PALIER.subject) task.hops = fromTask ? Math.max(task.hops, hops) : 0;
  }
  task.loopFrom = task.stepCount;
  const fromTasks = messages.filter(({ fromTask }) => fromTask).map(({ id }) => id);
  if (fromTasks.length > 0) change.note('message.taken', { messageIds: fromTasks });
  signalSenders(change, messages);
  return true;
}

async function markDead(
  change: TaskChange,
  message: MessageRow,
  reason: 'recipient_ended' | 'unacknowledged',
): Promise<boolean> {
  lockMailbox(change, message.taskId);
  const buried = await change.tx
    .updateTable('messages')
    .set({ status: 'dead', reason })
    .where('id', '=', message.id)
    .where('status', '=', 'pending')
    .returning('id')
    .executeTakeFirst();
  if (!buried) return false;
  change.note('message.dead', { messageId: message.id, from: message.sender, to: message.taskId, reason });
  const text = `The message ${message.id} from ${message.sender} to ${message.taskId} was not taken in (${reason}).`;
  await raiseAlert(change, { kind: 'dead_letter', occasion: message.id, message: text });
  return true;
}

/** Sends back the mail that an ending task will never read. */
export async function returnMail(change: TaskChange): Promise<void> {
  const messages = await pendingMail(change).where('fromTask', 'is not', null).execute();
  for (const message of messages) await markDead(change, message, 'recipient_ended');
  signalSenders(change, messages);
}

// The sender's side of mail. A message has a `dueAt` until its sender has learnt what became of it.

/** How often a recipient is signalled before a message is given up. The column `rings` counts them. */
const MAX_SIGNALS = 2;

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
  } else if (rings < MAX_SIGNALS) {
    const next = change.now + change.agent.limits.ackMs;
    await update(change, message, { dueAt: next, rings: rings + 1 });
    change.signal('message', newId('again'), to);
    change.note('message.retried', { messageId, to });
    return next;
  } else {
    // If it has just been read or sent back, the next look finds out which.
    if (!(await markDead(change, message, 'unacknowledged'))) return change.now;
    await reportDead(change, message, 'unacknowledged');
  }
  return undefined;
}

/** Notes acknowledgements, signals again for what is overdue, and tells the agent of what will never arrive. */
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
