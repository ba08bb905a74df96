import { PalierError } from '../../domain/errors.ts';
import { STATUS_TOOL } from '../../domain/outside.ts';
import { agentName, hasEnded } from '../../domain/words.ts';
import { chainOf } from '../journal/append.ts';
import { readMailbox, takeIn } from '../messages/messages.ts';
import type { Rights } from '../rights/rights.ts';
import type { TaskChange } from '../tasks/change.ts';
import { errorOf } from '../teams/results.ts';
import type { OutsideAgent } from './keys.ts';

// Why a call is not taken. It then becomes no step, and nothing runs.

const NOT_TAKEN = 'This call was not taken, and nothing has run.';

export function killSwitchRefusal(rights: Rights, agent: OutsideAgent): PalierError | undefined {
  if (!rights.suspensionOf(agent)) return undefined;
  const message = `${NOT_TAKEN} ${agentName(agent)} is suspended until its owner ${agent.owner} reinstates it.`;
  return new PalierError('agent_suspended', message);
}

/** Not `updatedAt`, which a review, an undo or pruning moves long after the end. */
async function endedAt({ tx, task, now }: TaskChange): Promise<number> {
  const entry = await tx
    .selectFrom('journal')
    .select('at')
    .where('chain', '=', chainOf(task.id))
    .where('type', '=', `task.${task.ending}`)
    .executeTakeFirst();
  return entry?.at ?? now;
}

/** A limit or a cancellation would mean nothing if the next call simply opened another task. */
export async function endingRefusal(change: TaskChange, agent: OutsideAgent): Promise<PalierError | undefined> {
  const { task, now } = change;
  if (task.ending !== 'failed' && task.ending !== 'cancelled') return undefined;
  const opensAt = (await endedAt(change)) + agent.outside.idleMs;
  if (hasEnded(task.status) && now >= opensAt) return undefined;
  const { message } = await errorOf(change, task);
  const fate = `The task ${task.id} ${task.ending === 'failed' ? 'failed' : 'was cancelled'} (${task.errorCode}): ${message}`;
  const when = `This key opens no other task before ${new Date(opensAt).toISOString()}.`;
  return new PalierError('task_closed', `${NOT_TAKEN} ${when} ${fate}`);
}

export function holdRefusal(change: TaskChange): PalierError | undefined {
  const [hold] = change.pending('handover', 'unknown_outcome', 'suspension');
  if (!hold) return undefined;
  const message = `${NOT_TAKEN} The task ${change.task.id} is held for a person (${hold.reason}).`;
  return new PalierError('wrong_status', message);
}

/** Reads wait too: in a task of their own they would escape the rules that look at a task's earlier steps. */
export function busyRefusal({ openStep }: TaskChange): PalierError | undefined {
  if (!openStep) return undefined;
  const state = openStep.status === 'awaiting_approval' ? 'waits for approval' : 'has not ended';
  return new PalierError(
    'task_busy',
    `${NOT_TAKEN} Calls go one at a time, and ${openStep.tool} ${state}. Follow it with ${STATUS_TOOL} and the operationId ${openStep.id}, then send this call again.`,
  );
}

/** A person's reply can reach the agent only as an answer, and a call that was made without it must not run. */
export async function mailRefusal(change: TaskChange): Promise<PalierError | undefined> {
  const { messages, newIds } = await readMailbox(change);
  if (newIds.length === 0) return undefined;
  await takeIn(change, newIds);
  const mail = messages.slice(-newIds.length).map(({ from, message }) => `${from} wrote: ${JSON.stringify(message)}`);
  return new PalierError('wrong_status', `${NOT_TAKEN} Read this, and send it again if it stands. ${mail.join(' ')}`);
}
