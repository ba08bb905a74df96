import type { Json } from '../../domain/json.ts';
import type { Mishap } from '../../domain/outcome.ts';
import { raiseAlert } from '../alerts/alerts.ts';
import { queueIfDue } from '../reviews/queue.ts';
import type { OperationRow, StepRow } from '../store/tables.ts';
import type { TaskChange } from '../tasks/change.ts';
import type { Failure } from '../tasks/steps.ts';
import { move, noteStep, setError, stopStep } from '../tasks/steps.ts';
import { closeWait, suspend } from '../tasks/waits.ts';
import { personsWait } from './unknown.ts';

// The two ways in which an operation is settled for good.

/** How it came to be known. */
export type Witness = 'answer' | 'lookup' | 'person' | 'store';

/** What a write that happened gave back: a value, nothing, or something unusable. */
export type Result = { kind: 'answered'; value: Json | undefined } | Extract<Mishap, { kind: 'invalid' }>;

function settle(change: TaskChange, operation: OperationRow, status: 'happened' | 'failed', error?: Failure): void {
  operation.status = status;
  operation.settledAt = change.now;
  operation.doubtSince = null;
  setError(change, operation, error);
  const wait = personsWait(change, operation);
  if (wait) closeWait(change, wait, 'answered');
}

function finishUndo(change: TaskChange, step: StepRow, undo: OperationRow, by: Witness): void {
  step.status = undo.status === 'happened' ? 'compensated' : 'compensation_failed';
  if (step.state === 'undo') move(change, step, 'settled');
  const data = { operationId: undo.id, attempt: undo.attempt, by, code: undo.errorCode };
  noteStep(change, `step.${step.status}`, step, data, { reason: undo.errorRef });
  if (step.errorCode === 'verification_failed') {
    const fate = step.status === 'compensated' ? 'has been undone' : 'could not be undone';
    suspend(
      change,
      'verification_failed',
      `${step.tool} did not check out at the system of record, and ${fate}.`,
      step.id,
    );
  }
}

/** All that follows from a write's having happened, but for the move of its step. */
export function markHappened(
  change: TaskChange,
  step: StepRow,
  operation: OperationRow,
  result: Result,
  by: Witness,
): void {
  settle(change, operation, 'happened');
  step.status = 'executed';
  step.hasHappened = 1;
  step.cap = 'posted';
  if (result.kind === 'invalid') setError(change, step, result);
  else if (result.value !== undefined)
    step.outputRef = change.sealPart(change.rights.tool(step), 'output', result.value);
  const data = { attempt: operation.attempt, by, code: step.errorCode };
  noteStep(change, 'step.executed', step, data, { output: step.outputRef, reason: step.errorRef });
  queueIfDue(change, step);
}

export function recordHappened(
  change: TaskChange,
  step: StepRow,
  operation: OperationRow,
  result: Result,
  by: Witness,
): void {
  if (operation.kind === 'undo') {
    settle(change, operation, 'happened');
    finishUndo(change, step, operation, by);
    return;
  }
  const tool = change.rights.tool(step);
  move(change, step, 'happened');
  markHappened(change, step, operation, result, by);
  step.dueAt = change.now + tool.verifyTimeoutMs;
  if (result.kind === 'invalid' || !tool.hasVerify) move(change, step, 'checked');
  if (result.kind === 'invalid') {
    const reason = result.code === 'interface_changed' ? result.code : 'invalid_result';
    suspend(change, reason, `${step.tool} happened, but its result cannot be used. ${result.message}`, step.id);
  }
}

export async function recordNotHappened(
  change: TaskChange,
  step: StepRow,
  operation: OperationRow,
  error: Failure,
  by: Witness,
): Promise<void> {
  settle(change, operation, 'failed', error);
  if (operation.kind === 'write') return stopStep(change, step, 'failed', error);
  finishUndo(change, step, operation, by);
  await raiseAlert(change, {
    kind: 'undo_failed',
    occasion: `${operation.id} ${operation.attempt}`,
    operationId: operation.id,
    message: `${step.tool} could not be undone (${operation.errorCode}). Retry it, or undo it by hand, with "palier operation resolve ${operation.id}".`,
  });
}
