import { raiseAlert } from '../alerts/alerts.ts';
import { RECORD_GRACE_MS } from '../operations/attempts.ts';
import { currentOperation } from '../operations/doubt.ts';
import { recordNotHappened } from '../operations/outcomes.ts';
import { callPerson, markUnknown } from '../operations/unknown.ts';
import { leaveUnverified } from '../operations/verification.ts';
import { unlessDamaged } from '../payloads.ts';
import type { StepRow } from '../store/tables.ts';
import type { TaskChange } from './change.ts';
import { jobFor } from './job.ts';
import { retryLater } from './retry.ts';
import { isInFlight } from './steps.ts';
import { suspend } from './waits.ts';

/** No tool can be called without the step's values, so what is in flight goes to a person. */
async function giveUp(change: TaskChange, step: StepRow, message: string): Promise<void> {
  if (step.state === 'verify') return leaveUnverified(change, step, 'damaged', null);
  const operation = await currentOperation(change, step);
  const error = { code: 'damaged', message };
  if (operation.status === 'ready') return recordNotHappened(change, step, operation, error, 'store');
  const lostAt = Number(operation.attemptDeadlineAt) + RECORD_GRACE_MS;
  // The worker that sent it has the values, and may yet answer.
  if (operation.status === 'sending' && change.now < lostAt) return retryLater(change, lostAt);
  if (operation.status === 'sending') markUnknown(change, step, operation, error);
  await callPerson(change, step, operation);
  retryLater(change);
}

/**
 * Holds a task that needs a stored value which is missing or was altered. What is left of `advance` for such a task
 * opens no value, so it can be shown, cancelled and completed, and resumed once the value is restored.
 */
export async function setAside(change: TaskChange, cause: string): Promise<void> {
  const { task, openStep } = change;
  if (task.prunedAt !== null) return;
  suspend(change, 'damaged', `${cause} Then resume the task. Or cancel it.`);
  await raiseAlert(change, { kind: 'damaged', occasion: String(task.turn), message: cause });
  if (!openStep || !(await isInFlight(change, openStep))) return;
  if (!(await unlessDamaged(() => jobFor(change, openStep)))) await giveUp(change, openStep, cause);
}
