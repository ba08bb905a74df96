import { Context } from '@temporalio/activity';
import type { Next, Target } from '../domain/protocol.ts';
import { type Claim, claimWrite, takeAttempt } from '../ledger/gateway/claim.ts';
import { type OperationJob, operationStillHeld, takeUp } from '../ledger/operations/attempts.ts';
import { clearToSendAfresh, type Lookup, settleUnknown } from '../ledger/operations/settle.ts';
import type { OperationRow, StepRow } from '../ledger/store/tables.ts';
import type { TaskChange } from '../ledger/tasks/change.ts';
import { stepDue, stepStillDue } from '../ledger/tasks/job.ts';
import { type Changed, changeTask } from '../ledger/tasks/transaction.ts';
import { gather } from './gather.ts';
import { lookUp } from './lookup.ts';
import { send } from './send.ts';
import { begin, type ServedAgent } from './served-agent.ts';

type Operating = 'execute' | 'undo';
type Claimer = (change: TaskChange, step: StepRow, operation: OperationRow) => Promise<Claim | undefined>;

/** Asks the target whatever the claim depends on, and gives the part that has to be one transaction. */
async function prepareClaim(served: ServedAgent, job: OperationJob): Promise<Claimer> {
  const { status, attempt, kind } = job.operation;
  const lookup: Lookup = attempt > 0 ? await lookUp(served, job) : { saw: 'no_lookup' };
  if (status === 'unknown') return (change, step, operation) => settleUnknown(change, step, operation, lookup);

  const gathered = kind === 'write' ? await gather(served, job) : undefined;
  return async (change, step, operation) => {
    if (!(await clearToSendAfresh(change, step, operation, lookup))) return undefined;
    return gathered ? claimWrite(change, step, operation, gathered) : takeAttempt(change, step, operation, {});
  };
}

async function claim(served: ServedAgent, action: Operating, job: OperationJob): Promise<Changed<Claim | undefined>> {
  const claimer = await prepareClaim(served, job);
  return changeTask(served.ledger, job.task.id, async (change, due) => {
    const step = stepStillDue(change, due, action, job);
    const operation = await operationStillHeld(change, job);
    return step && operation && claimer(change, step, operation);
  });
}

/** Runs a write or an undo: settles an attempt that is in doubt, claims the next if one is due, and sends it. */
export async function operate(served: ServedAgent, action: Operating, { taskId, at }: Target): Promise<Next> {
  const { attempt, currentAttemptScheduledTimestampMs: scheduledAt } = Context.current().info;
  const { result: job, next } = await begin(served, taskId, (change, due) => {
    const step = stepDue(change, due, action, at);
    return step && takeUp(change, step, { scheduledAt, isRetry: attempt > 1, tools: served.manifest.tools });
  });
  // Taking it up may have shown that only a person can settle it.
  if (!job || next.do !== action) return next;

  const claimed = await claim(served, action, job);
  return claimed.result ? send(served, claimed.result) : claimed.next;
}
