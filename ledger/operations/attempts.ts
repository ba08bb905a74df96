import type { ToolManifest } from '../../domain/manifest.ts';
import type { Outcome } from '../../domain/outcome.ts';
import { commonGround } from '../../policies/settlement.ts';
import { raiseAlert } from '../alerts/alerts.ts';
import type { Claim } from '../gateway/claim.ts';
import type { GatherJob } from '../gateway/gather.ts';
import { gatherJobFor } from '../gateway/gather.ts';
import type { OperationRow, StepRow } from '../store/tables.ts';
import type { TaskChange } from '../tasks/change.ts';
import { jobFor } from '../tasks/job.ts';
import { resetTries, retryLater } from '../tasks/retry.ts';
import { noteStep } from '../tasks/steps.ts';
import { suspend } from '../tasks/waits.ts';
import { currentOperation, settlementOf, settlementUsed } from './doubt.ts';
import { acquireLock } from './locks.ts';
import { recordHappened, recordNotHappened } from './outcomes.ts';
import { markUnknown } from './unknown.ts';

/** How long past its deadline a live attempt may take to record what it learnt. */
export const RECORD_GRACE_MS = 2000;

/** One activity attempt, as Temporal sees it. */
export interface Holder {
  scheduledAt: number;
  /** Temporal has given up on the attempt before this one. */
  isRetry: boolean;
  /** As this worker's code declares them, which may be older or newer than what the store has. */
  tools: readonly ToolManifest[];
}

export interface OperationJob extends GatherJob {
  operation: OperationRow;
}

/** Takes up the open step's operation. Older holders lose it, and an attempt that they left in flight is unknown. */
export async function takeUp(change: TaskChange, step: StepRow, holder: Holder): Promise<OperationJob | undefined> {
  const operation = await currentOperation(change, step);
  if (operation.holder > holder.scheduledAt) return undefined;
  if (operation.status === 'ready' && !(await acquireLock(change, step))) return undefined;
  if (operation.status === 'sending') {
    const lostAt = Number(operation.attemptDeadlineAt) + RECORD_GRACE_MS;
    if (!holder.isRetry && change.now < lostAt) {
      // After a reset or a termination the attempt's worker is probably alive, and its answer is worth the wait.
      retryLater(change, Math.min(lostAt, change.now + 1000));
      return undefined;
    }
    resetTries(change);
    markUnknown(change, step, operation, { code: 'worker_lost', message: 'The worker was lost during the call.' });
  }
  const tool = holder.tools.find(({ name }) => name === step.tool);
  const declared = tool ? settlementOf(tool, step) : { lookup: false };
  operation.settlement = JSON.stringify(
    operation.status === 'unknown' ? commonGround(settlementUsed(operation), declared) : declared,
  );
  operation.holder = holder.scheduledAt;
  const isJudged = operation.kind === 'write' && operation.status === 'ready';
  return { screen: undefined, ...(await (isJudged ? gatherJobFor : jobFor)(change, step)), operation };
}

/** The job's operation, if no other activity has taken it up and nothing has changed it since. */
export async function operationStillHeld(change: TaskChange, job: OperationJob): Promise<OperationRow | undefined> {
  const operation = await change.operation(job.operation.id);
  const { holder, attempt, status } = job.operation;
  return operation.holder === holder && operation.attempt === attempt && operation.status === status
    ? operation
    : undefined;
}

/** An attempt that has lost its claim changes nothing, but what it saw is kept for whoever looks into the operation. */
async function recordLate(
  change: TaskChange,
  step: StepRow,
  operation: OperationRow,
  claim: Claim,
  outcome: Outcome,
): Promise<void> {
  const { attempt } = claim.token;
  const didHappen = outcome.kind === 'answered' || outcome.kind === 'invalid';
  const value = outcome.kind === 'answered' ? outcome.value : change.mask(outcome.message);
  const lateRef = change.sealPart(claim.job.tool, 'output', value);
  noteStep(
    change,
    'attempt.late',
    step,
    { operationId: operation.id, attempt, outcome: outcome.kind },
    { answer: lateRef },
  );
  if (!didHappen) return;

  operation.lateRef = lateRef;
  // From here on it counts toward caps, and the same call again needs an approval.
  if (step.cap === 'released') step.cap = 'posted';
  const { idempotentWindowMs } = settlementUsed(operation);
  const agrees = operation.status === 'happened' || operation.status === 'unknown' || operation.status === 'sending';
  if (agrees && (operation.attempt === attempt || idempotentWindowMs !== undefined)) return;
  await raiseAlert(change, {
    kind: 'late_effect',
    occasion: `${operation.id} ${attempt}`,
    operationId: operation.id,
    message: `Attempt ${attempt} of ${step.tool} took effect after it had been given up. Check the target for an effect too many${operation.status === 'failed' ? `, and record it with "palier operation resolve ${operation.id} happened"` : ''}.`,
  });
}

/** Records what an attempt came to, if it still holds the claim. */
export async function recordAttempt(change: TaskChange, claim: Claim, outcome: Outcome): Promise<void> {
  const step = await change.step(claim.job.step.id);
  const operation = await change.operation(claim.token.operationId);
  if (operation.status !== 'sending' || operation.attempt !== claim.token.attempt) {
    return recordLate(change, step, operation, claim, outcome);
  }
  if (outcome.kind === 'answered' || outcome.kind === 'invalid')
    return recordHappened(change, step, operation, outcome, 'answer');

  const error = { code: outcome.kind === 'abstained' ? outcome.reason : outcome.code, message: outcome.message };
  if (outcome.kind !== 'lost' && !claim.isResend) {
    await recordNotHappened(change, step, operation, error, 'answer');
    if (outcome.kind === 'abstained') suspend(change, outcome.reason, outcome.message);
    return;
  }
  // The refusal of a resend says nothing of the attempt before it.
  markUnknown(change, step, operation, error);
  if (outcome.kind !== 'lost') operation.mayResend = 0;
  if (claim.isResend) {
    operation.failures += 1;
    retryLater(change);
  } else {
    resetTries(change);
  }
}
