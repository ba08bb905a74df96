import type { StepError } from '../../domain/decision.ts';
import { withinWindow } from '../../policies/settlement.ts';
import { raiseAlert } from '../alerts/alerts.ts';
import type { OperationRow, StepRow, WaitRow } from '../store/tables.ts';
import type { TaskChange } from '../tasks/change.ts';
import { noteStep, setError } from '../tasks/steps.ts';
import { openWait } from '../tasks/waits.ts';
import { doubtOf } from './doubt.ts';

export function markUnknown(change: TaskChange, step: StepRow, operation: OperationRow, error: StepError): void {
  operation.status = 'unknown';
  if (operation.kind === 'write') step.status = 'unknown';
  setError(change, operation, error);
  const data = { operationId: operation.id, attempt: operation.attempt, code: operation.errorCode };
  noteStep(change, 'attempt.unknown', step, data, { reason: operation.errorRef });
}

export function personsWait(change: TaskChange, operation: OperationRow): WaitRow | undefined {
  return change.pending('unknown_outcome').find((wait) => wait.operationId === operation.id);
}

/** From here on nothing is sent again, since the person may be doing it by hand. A lookup that finds it still counts. */
export async function callPerson(change: TaskChange, step: StepRow, operation: OperationRow): Promise<void> {
  if (personsWait(change, operation)) return;
  const what = operation.kind === 'undo' ? `the undo of ${step.tool}` : step.tool;
  const advice = `Check at the target, then run "palier operation resolve ${operation.id}".`;
  const cause = await change.quoteText(operation.errorRef);
  const detailRef = change.sealText(`Nobody knows whether ${what} happened. ${advice} The cause: ${cause}`);
  const operationId = operation.id;
  const wait = openWait(change, { kind: 'unknown_outcome', reason: 'unknown_outcome', detailRef, operationId });
  change.note('task.suspended', { reason: 'unknown_outcome', operationId }, { detail: detailRef });
  const message = `Nobody knows whether ${what} happened. ${advice}`;
  await raiseAlert(change, { kind: 'unknown_outcome', occasion: wait.id, operationId, message });
}

/** Whether sending again is, or may yet become, a way to settle it. Undos pass a cancellation; writes do not. */
export function canResend(change: TaskChange, step: StepRow, operation: OperationRow): boolean {
  const isWanted = operation.kind === 'undo' || !change.task.ending;
  const isOurs = operation.mayResend === 1 && !personsWait(change, operation);
  return isWanted && isOurs && withinWindow(doubtOf(change, step, operation), change.now);
}

/** Calls a person, and says so, if the operation is unknown and no worker could do anything about it. */
export async function needsOnlyPerson(change: TaskChange, step: StepRow, operation: OperationRow): Promise<boolean> {
  if (operation.status !== 'unknown') return false;
  if (doubtOf(change, step, operation).settlement.lookup || canResend(change, step, operation)) return false;
  await callPerson(change, step, operation);
  return true;
}
