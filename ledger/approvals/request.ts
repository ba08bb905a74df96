import { agentName } from '../../domain/words.ts';
import type { Actor } from '../actor.ts';
import { recordEvidence } from '../evidence/record.ts';
import type { EntryData } from '../journal/append.ts';
import type { StepRow, VoteRow, WaitRow } from '../store/tables.ts';
import type { TaskChange } from '../tasks/change.ts';
import { move, noteStep } from '../tasks/steps.ts';
import { closeWait, openWait } from '../tasks/waits.ts';
import { approvalDigest, type Terms, termsOf } from './terms.ts';
import { approversOf, policyTerms, votesOn } from './validity.ts';

/** Makes a write ready for its claim. A draft that needs no approval runs in `prepare`. */
export async function confirm(change: TaskChange, step: StepRow, by: EntryData): Promise<void> {
  if (step.state === 'confirm') move(change, step, 'confirmed');
  step.status = 'executing';
  (await change.operation(step.id)).status = 'ready';
  noteStep(change, 'step.confirmed', step, by);
}

export async function storeVote(change: TaskChange, approval: WaitRow, { subject, keyId }: Actor): Promise<void> {
  await change.saveRows();
  await change.tx
    .insertInto('votes')
    .values({ waitId: approval.id, subject, keyId, votedAt: change.now })
    .onConflict((conflict) => conflict.columns(['waitId', 'subject']).doUpdateSet({ keyId, votedAt: change.now }))
    .execute();
}

/** Counts the current actor's vote. The last one needed confirms the call. */
export async function castVote(
  change: TaskChange,
  step: StepRow,
  approval: WaitRow,
  reasonRef?: string,
): Promise<void> {
  const { digest, needed } = termsOf(approval);
  await storeVote(change, approval, change.actor);
  const approvers = await approversOf(change, approval.id);
  const data = { approvalId: approval.id, digest, keyId: change.actor.keyId, votes: approvers.length, needed };
  noteStep(change, 'approval.voted', step, data, { reason: reasonRef });
  if (approvers.length < needed) return;
  closeWait(change, approval, 'approved');
  await recordEvidence(change, step, { source: 'approval', verdict: 'correct' });
  await confirm(change, step, { approvalId: approval.id, approvers });
}

async function editorsVote(change: TaskChange, step: StepRow): Promise<VoteRow | undefined> {
  const edited = step.approvalId ? await change.wait(step.approvalId) : undefined;
  if (edited?.status !== 'edited' || edited.deadlineAt <= change.now) return undefined;
  return (await votesOn(change, edited.id)).find((vote) => vote.subject === edited.closedBy);
}

export async function requestApproval(change: TaskChange, step: StepRow, why: string, rules: string[]): Promise<void> {
  const { approvers, expiresInMs } = policyTerms(change, step);
  const { effect, category } = change.rights.tool(step);
  const editor = await editorsVote(change, step);
  const terms: Terms = {
    digest: approvalDigest(change, step),
    needed: approvers,
    agent: agentName(change.agent),
    tool: step.tool,
    effect,
    category,
    amount: step.amount,
    rules,
    refs: { input: step.inputRef, facts: step.factsRef, preview: step.previewRef, resource: step.resourceRef },
  };
  const approval = openWait(change, {
    kind: 'approval',
    reason: 'approval',
    detailRef: change.seal(why),
    operationId: step.id,
    terms: JSON.stringify(terms),
    deadlineAt: change.now + expiresInMs,
  });
  step.status = 'awaiting_approval';
  step.approvalId = approval.id;
  const expiresAt = new Date(approval.deadlineAt).toISOString();
  const data = { approvalId: approval.id, digest: terms.digest, needed: approvers, expiresAt };
  noteStep(change, 'approval.requested', step, data, { why: approval.detailRef });

  if (editor) {
    change.actor = editor;
    await castVote(change, step, approval);
  }
}
