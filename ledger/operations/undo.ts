import { undoIdOf } from '../../domain/ids.ts';
import { requireUnpruned } from '../payloads.ts';
import type { StepRow } from '../store/tables.ts';
import type { TaskChange } from '../tasks/change.ts';
import { addOperation, move, noteStep } from '../tasks/steps.ts';

/** Opens the undo of a write that happened: an operation of its own, with its own attempts and tokens. */
export function startUndo(change: TaskChange, step: StepRow, cause: string, reasonRef?: string): void {
  if (!step.hasHappened) throw new Error(`${step.id} has not happened, so it cannot be undone.`);
  requireUnpruned(change.task);
  move(change, step, 'reversed');
  const undo = addOperation(change, step, undoIdOf(step.id), 'undo');
  noteStep(change, 'undo.started', step, { operationId: undo.id, cause }, { reason: reasonRef });
}
