import { rulesOf } from '../../domain/waits.ts';
import { raiseAlert } from '../alerts/alerts.ts';
import type { WaitRow } from '../store/tables.ts';
import type { TaskChange } from './change.ts';
import { failTask } from './ending.ts';
import { goOnWithoutAgent, handOver } from './handover.ts';
import { noteStep, stopStep } from './steps.ts';
import { closeWait, isHandedOver } from './waits.ts';

async function expireApproval(change: TaskChange, approval: WaitRow): Promise<void> {
  const step = await change.step(String(approval.operationId));
  closeWait(change, approval, 'expired');
  noteStep(change, 'approval.expired', step, { approvalId: approval.id });
  await stopStep(change, step, 'expired', { code: 'approval_expired', message: 'Nobody approved this call in time.' });
}

/** Only a person can end this wait, so each deadline that it passes raises another alert. */
async function remind(change: TaskChange, wait: WaitRow): Promise<void> {
  await raiseAlert(change, {
    kind: wait.kind === 'handover' ? 'handed_over' : 'unknown_outcome',
    occasion: `${wait.id} ${wait.deadlineAt}`,
    operationId: wait.operationId ?? undefined,
    message: `This has been waiting for a person since ${new Date(wait.createdAt).toISOString()}.`,
  });
}

async function expire(change: TaskChange, wait: WaitRow): Promise<void> {
  const { task, now } = change;
  const { onExpiry } = rulesOf(wait);
  if (onExpiry === 'expire_call') return expireApproval(change, wait);
  if (onExpiry === 'remind') await remind(change, wait);
  else if (!isHandedOver(change)) closeWait(change, wait, 'expired');
  const summary = `Nobody answered in time: ${await change.quoteText(wait.detailRef)}`;
  await (onExpiry === 'fall_back' && now < task.deadlineAt ? goOnWithoutAgent : handOver)(change, wait.reason, summary);
  if (wait.status === 'pending') wait.deadlineAt = now + change.agent.limits.suspendedMs;
}

/** Acts on every deadline that has passed. Workflow timers only prompt this; the store's times decide. */
export async function applyDeadlines(change: TaskChange): Promise<void> {
  const { task, now } = change;
  for (const wait of change.pending()) {
    if (wait.status === 'pending' && wait.deadlineAt <= now) await expire(change, wait);
  }
  const isWithPerson = change.pending().some((wait) => rulesOf(wait).onExpiry !== 'expire_call');
  if (task.deadlineAt <= now && !isWithPerson) {
    await failTask(change, 'deadline_exceeded', `The task did not end by ${new Date(task.deadlineAt).toISOString()}.`, {
      retryable: true,
    });
  }
}
