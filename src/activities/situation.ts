import type { DecideContext } from '../config/agent.ts';
import { hasEnded } from '../domain/words.ts';
import type { TaskChange } from '../ledger/task/change.ts';
import type { Shown } from '../ledger/task/decisions.ts';
import { taskFactsOf } from '../ledger/task/job.ts';
import { readMailbox } from '../ledger/team/mailbox.ts';
import { childrenOf, prerequisitesOf, resultsOf } from '../ledger/team/results.ts';
import { copy } from './served-agent.ts';

/** What an agent is told of its task. */
export type Known = Omit<DecideContext, 'signal' | 'tools'>;

export async function readSituation(change: TaskChange): Promise<Shown & { known: Known }> {
  const task = await taskFactsOf(change);
  const steps = await change.history(change.task.stepCount);
  const { messages, newIds } = await readMailbox(change);
  const prerequisites = await resultsOf(change, await prerequisitesOf(change));
  const children = await resultsOf(change, await childrenOf(change));
  return {
    known: { task, objective: task.objective, input: copy(task.input), steps, messages, prerequisites, children },
    newMail: newIds,
    hasChildAtWork: children.some(({ status }) => !hasEnded(status)),
  };
}
