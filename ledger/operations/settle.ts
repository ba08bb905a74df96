import type { Mishap } from '../../domain/outcome.ts';
import { type Look, remedyFor } from '../../policies/settlement.ts';
import { type Claim, claimResend, sendBack } from '../gateway/claim.ts';
import type { OperationRow, StepRow } from '../store/tables.ts';
import type { TaskChange } from '../tasks/change.ts';
import { resetTries, retryLater } from '../tasks/retry.ts';
import { noteStep } from '../tasks/steps.ts';
import { suspend } from '../tasks/waits.ts';
import { doubtOf } from './doubt.ts';
import { type Result, recordHappened, recordNotHappened } from './outcomes.ts';
import { callPerson, canResend, personsWait } from './unknown.ts';

/** Failed lookups and resends before a person is called: about 16 seconds of pauses. */
const PATIENCE = 7;
/** Lookups before a person is called where only finding the operation could settle it. They go on afterwards. */
const SHORT_PATIENCE = 4;
/** Sends that all came to nothing before the operation fails. */
const MAX_ATTEMPTS = 10;

/** What the worker's call of `lookup` came to. */
export type Lookup =
  | { saw: 'found'; result: Result }
  | { saw: 'failed'; mishap: Mishap }
  | { saw: 'not_found'; startedAt: number }
  | { saw: 'no_lookup' };

function noteLookup(change: TaskChange, step: StepRow, operation: OperationRow, lookup: Lookup): void {
  // While a person is being waited for, the same fruitless answer every minute would only bury the journal.
  if (lookup.saw === 'no_lookup' || (lookup.saw !== 'found' && personsWait(change, operation))) return;
  const reason = lookup.saw === 'failed' ? change.sealText(lookup.mishap.message) : undefined;
  noteStep(change, 'operation.looked_up', step, { operationId: operation.id, saw: lookup.saw }, { reason });
}

/** No attempt has happened or still can, so the operation is as it was before its first send. */
async function startOver(change: TaskChange, step: StepRow, operation: OperationRow): Promise<void> {
  noteStep(change, 'attempt.did_not_happen', step, { operationId: operation.id, attempt: operation.attempt });
  if (operation.kind === 'write' && step.fingerprint !== change.task.fingerprint) {
    const message = 'The call never reached its target, and the task has since gone to another agent.';
    return recordNotHappened(change, step, operation, { code: 'reassigned', message }, 'lookup');
  }
  if (operation.attempt >= MAX_ATTEMPTS) {
    const message = `${step.tool} was sent ${operation.attempt} times and never reached its target.`;
    await recordNotHappened(change, step, operation, { code: 'slow_service', message }, 'lookup');
    if (operation.kind === 'write') suspend(change, 'slow_service', message);
    return;
  }
  Object.assign(operation, {
    status: 'ready',
    doubtSince: null,
    mayResend: 1,
    failures: 0,
  } satisfies Partial<OperationRow>);
  resetTries(change);
  if (operation.kind === 'undo') return;
  step.status = 'executing';
  // One approval, one send.
  if (step.effect === 'irreversible') sendBack(change, step, operation, 'approval_spent');
}

/** A suspension or the kill switch puts a write's resend off. It does not rule it out. */
function isHeld(change: TaskChange, step: StepRow, operation: OperationRow): boolean {
  if (operation.kind === 'undo') return false;
  return change.pending().length > 0 || change.rights.suspensionOf(change.rights.agent(step.fingerprint)) !== undefined;
}

async function keepTrying(change: TaskChange, step: StepRow, operation: OperationRow, look: Look): Promise<void> {
  const hasResend = canResend(change, step, operation);
  const hasRemedy = hasResend || doubtOf(change, step, operation).settlement.settleMs !== undefined;
  if (look.saw === 'failed' || !hasResend) operation.failures += 1;
  if (operation.failures >= (hasRemedy ? PATIENCE : SHORT_PATIENCE)) await callPerson(change, step, operation);
  retryLater(change);
}

/** Applies the table of unknown outcomes. Gives a claim if the operation is to be sent again at once. */
export async function settleUnknown(
  change: TaskChange,
  step: StepRow,
  operation: OperationRow,
  lookup: Lookup,
): Promise<Claim | undefined> {
  noteLookup(change, step, operation, lookup);
  if (lookup.saw === 'found') {
    recordHappened(change, step, operation, lookup.result, 'lookup');
    return undefined;
  }
  if (personsWait(change, operation)) {
    retryLater(change);
    return undefined;
  }

  const doubt = doubtOf(change, step, operation);
  const mayResend =
    canResend(change, step, operation) && !isHeld(change, step, operation) && operation.failures < PATIENCE;
  let found = remedyFor(doubt, lookup, mayResend, change.now);
  if (found.remedy === 'resend') {
    const claim = await claimResend(change, step, operation);
    if (claim) return claim;
    operation.mayResend = 0;
    found = remedyFor(doubt, lookup, false, change.now);
  }

  // The target's two answers contradict each other, which is for a person to sort out.
  if (found.remedy === 'did_not_happen' && operation.lateRef !== null) await callPerson(change, step, operation);
  else if (found.remedy === 'did_not_happen') await startOver(change, step, operation);
  else if (found.remedy === 'look_again') retryLater(change, Math.max(found.at, change.now + 1));
  else await keepTrying(change, step, operation, lookup);
  return undefined;
}

/** Before an operation that was given up is sent afresh, a last look. Says true if the send may go ahead. */
export async function clearToSendAfresh(
  change: TaskChange,
  step: StepRow,
  operation: OperationRow,
  lookup: Lookup,
): Promise<boolean> {
  if (lookup.saw === 'found') {
    noteLookup(change, step, operation, lookup);
    recordHappened(change, step, operation, lookup.result, 'lookup');
  } else if (operation.lateRef !== null) {
    recordHappened(
      change,
      step,
      operation,
      { kind: 'answered', value: await change.open(operation.lateRef) },
      'answer',
    );
  }
  return operation.status === 'ready';
}
