import type { WaitRow } from '../../store/tables.ts';
import { raiseAlert } from './alerts.ts';
import type { TaskChange } from './change.ts';
import { failTask } from './ending.ts';
import { goOnWithoutAgent, handOver } from './handover.ts';
import { noteStep, stopStep } from './steps.ts';
import { closeWait } from './waits.ts';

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
  if (wait.kind === 'approval') return expireApproval(change, wait);
  if (wait.kind === 'handover' || wait.kind === 'unknown_outcome') await remind(change, wait);
  const summary = `Nobody answered in time: ${await change.open(wait.detailRef)}`;
  const agentIsOut = wait.reason === 'agent_suspended' && change.now < change.task.deadlineAt;
  await (agentIsOut ? goOnWithoutAgent : handOver)(change, wait.reason, summary);
  // It is still open if a person has to end it, or has the task already.
  if (wait.status === 'pending') wait.deadlineAt = change.now + change.agent.limits.suspendedMs;
}

/** Acts on every deadline that has passed. Workflow timers only prompt this; the store's times decide. */
export async function applyDeadlines(change: TaskChange): Promise<void> {
  const { task, now } = change;
  for (const wait of change.pending()) {
    if (wait.status === 'pending' && wait.deadlineAt <= now) await expire(change, wait);
  }
  const isWithPerson = change.pending('question', 'suspension', 'unknown_outcome', 'handover').length > 0;
  if (task.deadlineAt <= now && !isWithPerson) {
    await failTask(change, 'deadline_exceeded', `The task did not end by ${new Date(task.deadlineAt).toISOString()}.`, {
      retryable: true,
    });
  }
}
