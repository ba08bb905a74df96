import type { Known } from '../config/agent.ts';
import { hasEnded } from '../domain/words.ts';
import { readMailbox } from '../ledger/messages/messages.ts';
import type { TaskChange } from '../ledger/tasks/change.ts';
import type { Shown } from '../ledger/tasks/decisions.ts';
import { taskFactsOf } from '../ledger/tasks/job.ts';
import { childrenOf, prerequisitesOf, resultsOf } from '../ledger/teams/results.ts';
import { copy } from './served-agent.ts';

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
