import { approvalTerms } from '../../policies/policy.ts';
import type { StepRow, VoteRow } from '../store/tables.ts';
import type { TaskChange } from '../tasks/change.ts';
import { countingVotes } from './named.ts';
import { approvalDigest, termsOf } from './terms.ts';

/** The votes that count: one for each person, judged by the keys and the policy as they are now. */
export async function votesOn(change: TaskChange, approvalId: string): Promise<VoteRow[]> {
  return countingVotes(change.tx, change.rights, [await change.wait(approvalId)]);
}

export async function approversOf(change: TaskChange, approvalId: string): Promise<string[]> {
  return (await votesOn(change, approvalId)).map((vote) => vote.subject);
}

export function policyTerms({ rights }: TaskChange, step: StepRow): { approvers: number; expiresInMs: number } {
  if (!rights.policy) throw new Error('An approval was asked for with no policy.');
  return approvalTerms(rights.policy.compiled, String(step.category));
}

/** Why the step's approval does not allow a send now, if it does not. A resend repeats a send that was in time. */
export async function approvalFault(
  change: TaskChange,
  step: StepRow,
  { isResend = false } = {},
): Promise<string | undefined> {
  const approval = step.approvalId ? await change.wait(step.approvalId) : undefined;
  if (approval?.status !== 'approved') return 'approval_needed';
  if (termsOf(approval).digest !== approvalDigest(change, step)) return 'facts_changed';
  if (!isResend && approval.deadlineAt <= change.now) return 'approval_expired';
  const needed = Math.max(termsOf(approval).needed, policyTerms(change, step).approvers);
  return (await votesOn(change, approval.id)).length < needed ? 'votes_missing' : undefined;
}
