import type { Outcome } from '../../domain/outcome.ts';
import { canBeUndone } from '../../domain/transitions.ts';
import { raiseAlert } from '../alerts/alerts.ts';
import { recordEvidence } from '../evidence/record.ts';
import type { StepRow } from '../store/tables.ts';
import type { TaskChange } from '../tasks/change.ts';
import { retryLater } from '../tasks/retry.ts';
import { move, noteStep, setError } from '../tasks/steps.ts';
import { suspend } from '../tasks/waits.ts';
import { startUndo } from './undo.ts';

type Doubt = 'verification_failed' | 'verification_timeout';

/** A write that was settled with no output may have a `verify` that needs one, and so can only ever throw. */
const TRIES_WITHOUT_OUTPUT = 5;

export async function leaveUnverified(
  change: TaskChange,
  step: StepRow,
  code: Doubt | 'no_output' | 'damaged',
  reasonRef: string | null,
): Promise<void> {
  noteStep(change, 'step.unverified', step, { code }, { reason: reasonRef });
  move(change, step, 'checked');
  const message = `${step.tool} was sent, and could not be confirmed at the system of record (${code}).`;
  await raiseAlert(change, { kind: 'unverified', occasion: step.id, operationId: step.id, message });
}

async function recordDoubt(change: TaskChange, step: StepRow, code: Doubt, message: string): Promise<void> {
  setError(change, step, { code, message });
  await leaveUnverified(change, step, code, step.errorRef);

  if (code === 'verification_failed') {
    step.status = 'failed';
    await recordEvidence(change, step, { source: 'verification', verdict: 'wrong', errorKind: code });
    // The suspension follows the undo, so that whoever looks finds the whole story.
    if (canBeUndone(step.effect)) return startUndo(change, step, code);
  }
  suspend(change, code, message, step.id);
}

/** Only `true` verifies and only `false` is a mismatch. Anything else, an error too, leaves the question open. */
export async function recordVerification(change: TaskChange, step: StepRow, outcome: Outcome): Promise<void> {
  const answer = outcome.kind === 'answered' ? outcome.value : undefined;
  if (answer === true) {
    step.status = 'verified';
    noteStep(change, 'step.verified', step);
    return move(change, step, 'checked');
  }
  if (answer === false) {
    return recordDoubt(
      change,
      step,
      'verification_failed',
      `The system of record does not show what ${step.tool} reported.`,
    );
  }
  if (
    outcome.kind === 'lost' &&
    outcome.code === 'tool_error' &&
    step.outputRef === null &&
    change.task.tries + 1 >= TRIES_WITHOUT_OUTPUT
  ) {
    return leaveUnverified(change, step, 'no_output', change.sealText(outcome.message));
  }

  const dueAt = Number(step.dueAt);
  if (change.now < dueAt) return retryLater(change, dueAt);
  const last = outcome.kind === 'answered' ? `It answered ${JSON.stringify(answer)}.` : outcome.message;
  return recordDoubt(
    change,
    step,
    'verification_timeout',
    `${step.tool} ran, but its verify did not confirm that in time. ${last}`,
  );
}
