import type { ReviewKind } from '../../domain/reviews.ts';
import { autonomyTerms } from '../../policies/promotion.ts';
import { isEvidence } from '../evidence/record.ts';
import type { ReviewRow } from '../store/tables/autonomy.ts';
import type { StepRow } from '../store/tables.ts';
import type { TaskChange } from '../tasks/change.ts';
import { noteStep } from '../tasks/steps.ts';

export function newReview({ task, rights, now }: TaskChange, step: StepRow, kind: ReviewKind): ReviewRow {
  const category = String(step.category);
  return {
    ...{ id: step.id, taskId: task.id, fingerprint: step.fingerprint, useCase: task.useCase, category, kind },
    ...{ status: 'pending', errorKind: null, correctionRef: null, reasonRef: null, reviewedBy: null, appliedAs: null },
    createdAt: now,
    deadlineAt: now + autonomyTerms(rights.policy?.compiled, category).reviewMs,
  };
}

/** Sends a call to be reviewed. Its task does not wait for that. */
export function queueReview(change: TaskChange, step: StepRow, kind: ReviewKind): void {
  if (step.editedFrom === null && change.task.applies === null) change.reviews.push(newReview(change, step, kind));
}

/** A keyed digest draws the lot, so that neither an agent nor its owner can tell which actions will be looked at. */
function isDrawn({ ledger, rights }: TaskChange, step: StepRow): boolean {
  const lot = Number.parseInt(ledger.keyring.digest('evidence', ['sample', step.id]).slice(0, 12), 16) / 16 ** 12;
  return lot < autonomyTerms(rights.policy?.compiled, String(step.category)).sample;
}

/** Of the writes that have happened, every draft at the tier `draft` is reviewed, and a sample of what ran alone. */
export function queueIfDue(change: TaskChange, step: StepRow): void {
  if (step.tier === 'draft') {
    queueReview(change, step, 'draft');
  } else if (step.approvalId === null && isEvidence(change, step) && isDrawn(change, step)) {
    queueReview(change, step, 'sample');
    noteStep(change, 'review.sampled', step);
  }
}
