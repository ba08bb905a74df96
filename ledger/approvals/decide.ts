import type { Approve, Reject } from '../../domain/approvals.ts';
import { PalierError } from '../../domain/errors.ts';
import type { JsonObject } from '../../domain/json.ts';
import { recordEvidence } from '../evidence/record.ts';
import { openSecrets, readPayloads, requirePayload } from '../payloads.ts';
import type { StepRow, WaitRow } from '../store/tables.ts';
import type { TaskChange } from '../tasks/change.ts';
import { noteStep, stopStep, typedCode } from '../tasks/steps.ts';
import { closeWait } from '../tasks/waits.ts';
import { applyEdit } from './edit.ts';
import { keepGroupsOfVoter } from './named.ts';
import { castVote } from './request.ts';
import { termsOf } from './terms.ts';
import { approversOf } from './validity.ts';

export async function requirePending(change: TaskChange, id: string, digest?: string): Promise<[WaitRow, StepRow]> {
  const approval = await change.wait(id);
  if (approval.status !== 'pending') {
    throw new PalierError('approval_closed', `The approval ${id} is already ${approval.status}.`);
  }
  if (digest !== undefined && digest !== termsOf(approval).digest) {
    throw new PalierError('stale_digest', `That digest is not of what ${id} asks. Look at the approval again.`);
  }
  return [approval, await change.step(String(approval.operationId))];
}

/** Nobody vouches for what they could not be shown, even if a worker still has it in memory. */
async function requireIntact({ tx, ledger, task }: TaskChange, approval: WaitRow): Promise<void> {
  const refs = Object.values(termsOf(approval).refs);
  const texts = await readPayloads(tx, ledger.keyring, refs);
  for (const ref of refs) if (ref) requirePayload(texts, ref);
  openSecrets(ledger.keyring, task);
}

export async function approve(change: TaskChange, id: string, request: Approve): Promise<void> {
  const { subject } = change.actor;
  if (subject === change.task.startedBy) {
    throw new PalierError('self_approval', `${subject} started this task, so somebody else has to approve its calls.`);
  }
  const [approval, step] = await requirePending(change, id, request.digest);
  await requireIntact(change, approval);
  const isEdited =
    request.input && (await applyEdit(change, step, approval, request.input as JsonObject, request.reason));
  if (!isEdited && (await approversOf(change, id)).includes(subject)) {
    throw new PalierError('already_voted', `${subject} has already approved ${id}. It waits for another person.`);
  }
  // Not before that check: with these groups, an earlier vote that no longer counts would pass for one that does.
  await keepGroupsOfVoter(change);
  if (!isEdited) await castVote(change, step, approval, change.sealReason(request.reason));
  if (approval.status !== 'pending') change.ring('approval', id);
}

/** One rejection decides, however many have approved. */
export async function reject(change: TaskChange, id: string, request: Reject): Promise<void> {
  const [approval, step] = await requirePending(change, id, request.digest);
  const { subject, keyId } = change.actor;
  closeWait(change, approval, 'rejected');
  noteStep(change, 'approval.rejected', step, { approvalId: id, keyId });
  const errorKind = request.errorKind === undefined ? 'rejected' : typedCode(change, request.errorKind);
  await recordEvidence(change, step, { source: 'approval', verdict: 'wrong', errorKind });
  const message =
    request.reason === undefined ? `Rejected by ${subject}.` : `Rejected by ${subject}: ${request.reason}`;
  await stopStep(change, step, 'rejected', { code: 'rejected', message, isTyped: request.reason !== undefined });
  change.ring('approval', id);
}
