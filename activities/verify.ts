import { asResult } from '../domain/outcome.ts';
import type { Next, Target } from '../domain/protocol.ts';
import { recordVerification } from '../ledger/operations/verification.ts';
import { jobFor, stepDue, stepStillDue } from '../ledger/tasks/job.ts';
import { changeTask } from '../ledger/tasks/transaction.ts';
import { invoke } from './invoke.ts';
import { begin, contextOf, copy, type ServedAgent, toolFor } from './served-agent.ts';

export async function verify(served: ServedAgent, { taskId, at }: Target): Promise<Next> {
  const { result: job, next } = await begin(served, taskId, (change, due) => {
    const step = stepDue(change, due, 'verify', at);
    return step && jobFor(change, step);
  });
  if (!job) return next;

  const call = (signal: AbortSignal): unknown =>
    toolFor(served, job, 'verify').verify?.(copy(job.input), contextOf(job, signal));
  const outcome = await asResult(await invoke(call, job.tool.timeoutMs), `What the verify of ${job.tool.name} gave`);
  const recorded = await changeTask(served.ledger, taskId, (change, due) => {
    const step = stepStillDue(change, due, 'verify', job);
    return step && recordVerification(change, step, outcome);
  });
  return recorded.next;
}
