import type { Next, Target } from '../domain/protocol.ts';
import { beginProposal, judgeProposal, recordPreview } from '../ledger/gateway/propose.ts';
import { stepDue, stepStillDue } from '../ledger/tasks/job.ts';
import { changeTask } from '../ledger/tasks/transaction.ts';
import { gather } from './gather.ts';
import { invoke } from './invoke.ts';
import { begin, contextOf, copy, type ServedAgent, toolFor, toolResult } from './served-agent.ts';

/** Takes a write through `propose` and `prepare`, to where it is confirmed, kept or refused. */
export async function propose(served: ServedAgent, { taskId, at }: Target): Promise<Next> {
  const begun = await begin(served, taskId, (change, due) => {
    const step = stepDue(change, due, 'propose', at);
    return step && beginProposal(change, step);
  });
  const proposed = begun.result;
  if (!proposed) return begun.next;

  const gathered = await gather(served, proposed);
  const judged = await changeTask(served.ledger, taskId, (change, due) => {
    const step = stepStillDue(change, due, 'propose', proposed);
    return step && judgeProposal(change, step, gathered);
  });
  const job = judged.result;
  if (!job) return judged.next;

  const tool = toolFor(served, job, 'preview');
  const answer = await invoke((signal) => tool.preview?.(copy(job.input), contextOf(job, signal)), job.tool.timeoutMs);
  const preview = await toolResult(job, 'preview', answer, `The preview of ${tool.name}`);
  const prepared = await changeTask(served.ledger, taskId, (change, due) => {
    const step = stepStillDue(change, due, 'propose', job);
    return step && recordPreview(change, step, preview);
  });
  return prepared.next;
}
