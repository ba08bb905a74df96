import { undoIdOf } from '../../domain/ids.ts';
import type { Settlement, ToolManifest } from '../../domain/manifest.ts';
import type { Doubt } from '../../policies/settlement.ts';
import { landsBy } from '../../policies/settlement.ts';
import type { OperationRow, StepRow } from '../store/tables.ts';
import type { TaskChange } from '../tasks/change.ts';

/** The step's write or, while it is being undone, its undo. */
export function currentOperation(change: TaskChange, step: StepRow): Promise<OperationRow> {
  return change.operation(step.state === 'undo' ? undoIdOf(step.id) : step.id);
}

export function settlementOf(tool: ToolManifest, step: StepRow): Settlement {
  return (step.state === 'undo' && tool.undo) || tool.settlement;
}

export function settlementUsed(operation: OperationRow): Settlement {
  return operation.settlement === null ? { lookup: false } : JSON.parse(operation.settlement);
}

export function doubtOf(change: TaskChange, step: StepRow, operation: OperationRow): Doubt {
  const { doubtSince: since, attemptDeadlineAt: deadlineAt } = operation;
  if (since === null || deadlineAt === null) throw new Error(`${operation.id} has no attempt in doubt.`);
  const tool = change.rights.tool(step);
  return { settlement: settlementUsed(operation), timeoutMs: tool.timeoutMs, since, deadlineAt };
}

/** Until when the newest attempt of an operation can take effect. */
export function canLandUntil(operation: OperationRow): number {
  return landsBy(settlementUsed(operation), Number(operation.attemptDeadlineAt));
}
