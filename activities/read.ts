import type { Next, Target } from '../domain/protocol.ts';
import { gatherJobFor } from '../ledger/gateway/gather.ts';
import { claimRead, recordRead } from '../ledger/gateway/read.ts';
import { type Job, stepDue, stepStillDue } from '../ledger/tasks/job.ts';
import { changeTask } from '../ledger/tasks/transaction.ts';
import { gather } from './gather.ts';
import { invoke } from './invoke.ts';
import { begin, contextOf, copy, type ServedAgent, toolFor, toolResult } from './served-agent.ts';

export async function read(served: ServedAgent, { taskId, at }: Target): Promise<Next> {
  const begun = await begin(served, taskId, (change, due) => {
    const step = stepDue(change, due, 'read', at);
    return step && gatherJobFor(change, step);
  });
  const proposed = begun.result;
  if (!proposed) return begun.next;

  const gathered = await gather(served, proposed);
  const claimed = await changeTask(served.ledger, taskId, (change, due) => {
    const step = stepStillDue(change, due, 'read', proposed);
    return step && claimRead(change, step, gathered);
  });
  return claimed.result ? runRead(served, claimed.result) : claimed.next;
}

/** Runs a read that the gateway has allowed, and records what came of it. */
export async function runRead(served: ServedAgent, job: Job): Promise<Next> {
  const tool = toolFor(served, job, 'run');
  const answer = await invoke((signal) => tool.run(copy(job.input), contextOf(job, signal)), job.tool.timeoutMs);
  const outcome = await toolResult(job, 'output', answer, `The result of ${tool.name}`, tool.output);
  return (await changeTask(served.ledger, job.task.id, (change) => recordRead(change, job, outcome))).next;
}
