import { plainDigest } from '../../domain/keyring.ts';
import type { Outcome } from '../../domain/outcome.ts';
import type { TokenClaims } from '../../domain/token.ts';
import { agentName } from '../../domain/words.ts';
import { approvalFault, approversOf, confirm, requestApproval } from '../approvals/approvals.ts';
import { reserveCap } from '../caps/caps.ts';
import type { EntryData } from '../journal/journal.ts';
import { mustWait } from '../operations/locks.ts';
import type { OperationRow, StepRow } from '../store/task-rows.ts';
import type { TaskChange } from '../tasks/change.ts';
import type { Job } from '../tasks/steps.ts';
import { addWarning, jobFor, move, noteStep, withdrawApproval } from '../tasks/steps.ts';
import { suspend } from '../tasks/waits.ts';
import type { Gathered, GatherJob } from './gather.ts';
import { gatherJobFor, recordGathered, recordToolFailure } from './gather.ts';
import type { Ruling } from './judge.ts';
import { editorsVoteHolds, noteRuling, refuse, rule } from './judge.ts';

// A write passes the gateway twice: when it is proposed, and again in the transaction that claims each attempt.

export function beginProposal(change: TaskChange, step: StepRow): Promise<GatherJob> {
  // An earlier try stopped between judging and previewing.
  if (step.state === 'prepare') move(change, step, 'outdated');
  return gatherJobFor(change, step);
}

async function finishPreparing(change: TaskChange, step: StepRow, ruling: Ruling): Promise<void> {
  if (await refuse(change, step, ruling)) return;
  if (ruling.action === 'ask') {
    // A reviewer saw one draft by itself, and has not been told that it repeats another.
    if (change.kind.isReviewed && ruling.isRepeat) step.approvalId = null;
    move(change, step, 'prepared');
    return requestApproval(change, step, ruling.why, ruling.rules);
  }
  step.approvalId = null;
  if (step.effect !== 'draft') move(change, step, 'prepared');
  return confirm(change, step, { grantId: ruling.grounds.grantId });
}

/** Judges a write. Gives a job if its preview is to run next. */
export async function judgeProposal(change: TaskChange, step: StepRow, gathered: Gathered): Promise<Job | undefined> {
  const written = step.inputRef;
  if (!(await recordGathered(change, step, gathered))) return undefined;
  if (!(await editorsVoteHolds(change, step, written))) step.approvalId = null;

  const ruling = await rule(change, step);
  await noteRuling(change, step, ruling);
  if (ruling.action !== 'keep' && (await refuse(change, step, ruling))) return undefined;

  move(change, step, 'allowed');
  if (change.rights.tool(step).hasPreview) return jobFor(change, step);
  await finishPreparing(change, step, ruling);
  return undefined;
}

export async function recordPreview(change: TaskChange, step: StepRow, preview: Outcome): Promise<void> {
  if (preview.kind !== 'answered') return recordToolFailure(change, step, preview);
  step.previewRef = change.sealPart(change.rights.tool(step), 'preview', preview.value);
  addWarning(step, preview.warning);
  if (!(await editorsVoteHolds(change, step, step.inputRef))) step.approvalId = null;
  const ruling = await rule(change, step);
  noteStep(change, 'step.previewed', step, { ...ruling.grounds, course: ruling.action }, { preview: step.previewRef });
  await finishPreparing(change, step, ruling);
}

/** A call whose facts differ at every reading would otherwise go round for ever. */
const MAX_ROUNDS = 5;

/** The right to send one attempt, which has committed before anything is sent. */
export interface Claim {
  job: Job;
  token: TokenClaims;
  /** An earlier attempt is still in doubt. */
  isResend: boolean;
}

/** Counts the next attempt and makes its token. The worker of an earlier attempt can no longer record an outcome. */
export async function takeAttempt(
  change: TaskChange,
  step: StepRow,
  operation: OperationRow,
  grounds: EntryData,
): Promise<Claim> {
  const job = await jobFor(change, step);
  const expiresAtMs = change.now + job.tool.timeoutMs;
  const isResend = operation.status === 'unknown';
  operation.status = 'sending';
  operation.attempt += 1;
  operation.doubtSince ??= change.now;
  operation.attemptDeadlineAt = expiresAtMs;
  const { id: operationId, attempt } = operation;
  noteStep(change, 'attempt.claimed', step, { ...grounds, operationId, attempt, isResend }, { input: step.inputRef });

  const agent = agentName(change.rights.agent(step.fingerprint));
  const inputDigest = plainDigest(job.input);
  return {
    job,
    isResend,
    token: { operationId, attempt, taskId: step.taskId, agent, tool: step.tool, inputDigest, expiresAtMs },
  };
}

/** Sends a confirmed call back to be judged and confirmed anew. */
export function sendBack(change: TaskChange, step: StepRow, operation: OperationRow, reason: string): void {
  move(change, step, 'outdated');
  step.status = 'proposed';
  step.approvalId = null;
  operation.status = 'proposed';
  noteStep(change, 'step.outdated', step, { reason });
}

async function outdate(change: TaskChange, step: StepRow, operation: OperationRow, reason: string): Promise<undefined> {
  await withdrawApproval(change, step, reason);
  sendBack(change, step, operation, reason);
  step.rounds = (step.rounds + 1) % MAX_ROUNDS;
  if (step.rounds === 0) {
    const detail = `${step.tool} had to be judged anew ${MAX_ROUNDS} times (${reason}). Its facts should leave out whatever changes at every reading.`;
    suspend(change, 'facts_unstable', detail, step.id);
  }
  return undefined;
}

function judgedOn({ factsRef, resourceRef, amount }: StepRow): string {
  return JSON.stringify([factsRef, resourceRef, amount]);
}

/**
 * Claims a write of which nothing has happened so far, on facts that were just read. The caller has checked that the
 * task is open and not held; policy, grant, caps and approval are checked here, all in the one transaction.
 */
export async function claimWrite(
  change: TaskChange,
  step: StepRow,
  operation: OperationRow,
  gathered: Gathered,
): Promise<Claim | undefined> {
  // The policy may have come to read the tree's steps since the write got its turn.
  if (await mustWait(change, step)) return undefined;
  const judged = judgedOn(step);
  if (!(await recordGathered(change, step, gathered))) return undefined;
  if (judgedOn(step) !== judged) return outdate(change, step, operation, 'facts_changed');

  const ruling = await rule(change, step);
  if (ruling.action === 'ask') {
    const fault = await approvalFault(change, step);
    if (fault) return outdate(change, step, operation, fault);
  } else if (ruling.action !== 'run') {
    await noteRuling(change, step, ruling);
    await refuse(change, step, ruling);
    return undefined;
  }

  reserveCap(change, step);
  const approvers = step.approvalId ? await approversOf(change, step.approvalId) : undefined;
  return takeAttempt(change, step, operation, { ...ruling.grounds, approvalId: step.approvalId, approvers });
}

/** Claims another attempt of a write whose outcome is unknown, if the gateway still allows the call. */
export async function claimResend(
  change: TaskChange,
  step: StepRow,
  operation: OperationRow,
): Promise<Claim | undefined> {
  if (operation.kind === 'undo') return takeAttempt(change, step, operation, {});
  const ruling = await rule(change, step);
  const isAllowed =
    ruling.action === 'run' || (ruling.action === 'ask' && !(await approvalFault(change, step, { isResend: true })));
  if (isAllowed) return takeAttempt(change, step, operation, { ...ruling.grounds, approvalId: step.approvalId });
  await noteRuling(change, step, ruling);
  return undefined;
}
