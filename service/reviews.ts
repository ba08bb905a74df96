import { PalierError } from '../domain/errors.ts';
import { findOperation } from '../ledger/operations/views.ts';
import { applyDraft } from '../ledger/reviews/apply.ts';
import { submitReview } from '../ledger/reviews/reviews.ts';
import { listReviews, showReview } from '../ledger/reviews/views.ts';
import type { StepRow } from '../ledger/store/task-rows.ts';
import type { TaskChange } from '../ledger/tasks/change.ts';
import type { Asking, Caller, Handlers } from './caller.ts';
import { hasRole, requireApproverOf, requireInScope, requireOwner, steerTask } from './caller.ts';

async function steerReview(asking: Asking, work: (change: TaskChange, step: StepRow) => Promise<void>) {
  const { ledger, caller, id } = asking;
  const { taskId, kind } = await findOperation(ledger, caller, id);
  if (kind === 'undo') throw new PalierError('invalid_request', `${id} is an undo. Review the write that it undid.`);
  await steerTask(asking, taskId, async (change) => {
    requireInScope(caller, change.task.identity);
    await work(change, await change.step(id));
  });
  return showReview(ledger, caller, id);
}

function apply(caller: Caller, change: TaskChange, step: StepRow): Promise<void> {
  if (!hasRole(caller, 'approver'))
    throw new PalierError('forbidden', `Applying a draft needs the role approver, which ${caller.subject} lacks.`);
  requireApproverOf(caller, change.rights, String(step.category));
  return applyDraft(change, step);
}

export const reviews: Handlers<'reviews'> = {
  list: ({ ledger, caller }, filter) => listReviews(ledger, caller, filter),
  show: ({ ledger, caller, id }) => showReview(ledger, caller, id),
  submit: (asking, request) =>
    steerReview(asking, async (change, step) => {
      const { caller } = asking;
      if (!hasRole(caller, 'approver')) requireOwner(caller, change.rights.agent(step.fingerprint));
      await submitReview(change, step, request);
      if (request.apply) await apply(caller, change, step);
    }),
  apply: (asking) => steerReview(asking, (change, step) => apply(asking.caller, change, step)),
};
