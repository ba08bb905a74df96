import type { Known } from '../config/agent.ts';
import { askModel } from '../integrations/models/ask.ts';
import { queuedDecision } from '../integrations/models/queue.ts';
import { spentBudget } from '../ledger/models/budgets.ts';
import { readConversation, takeDecision } from '../ledger/models/conversation.ts';
import { type Question, recordLateReply, recordReply } from '../ledger/models/replies.ts';
import type { TaskChange } from '../ledger/tasks/change.ts';
import { recordUnreachable, takeTurn } from '../ledger/tasks/decisions.ts';
import { isDue } from '../ledger/tasks/job.ts';
import { suspend } from '../ledger/tasks/waits.ts';
import { type Deciding, type Onward, storeDecision } from './head-start.ts';
import { invoke } from './invoke.ts';
import { begin, type ServedAgent } from './served-agent.ts';
import { readSituation } from './situation.ts';

/** Gives what to ask the model, unless a stored answer holds the next decision or a budget is used up. */
async function prepare(
  { agent, manifest }: ServedAgent,
  change: TaskChange,
): Promise<(Question & { known: Known }) | undefined> {
  const { known, newMail } = await readSituation(change);
  const conversation = await readConversation(change);
  const answer = conversation.answers.at(-1);
  if (conversation.last && answer && queuedDecision(agent, answer, known)) {
    await takeTurn(change, []);
    await takeDecision(change, conversation.last, answer);
    return undefined;
  }
  const spent = await spentBudget(change, conversation.tokens);
  if (!spent) return { by: manifest, conversation, newMail, known };
  suspend(change, 'token_budget', spent);
  return undefined;
}

/** One decision of an agent with a model. It calls the model at most once: the workflow does any waiting and retrying. */
export async function decideByModel(served: ServedAgent, target: Deciding): Promise<Onward> {
  const { taskId, at } = target;
  const { result: question, next } = await begin(served, taskId, (change, due) =>
    isDue(due, 'decide', at) ? prepare(served, change) : undefined,
  );
  if (!question) return next;

  const { known, conversation } = question;
  const { answers, room } = conversation;
  const outcome = await invoke(
    (signal) => askModel(served.agent, { known, answers, room, signal }),
    served.manifest.limits.decisionMs,
  );
  const result = outcome.kind === 'answered' ? outcome.value : outcome;
  const first = result.kind === 'answer' ? result.answer.decisions[0] : undefined;
  return storeDecision(served, target, first, async (change, due) => {
    if (!isDue(due, 'decide', at))
      return outcome.kind === 'answered' && recordLateReply(change, question, outcome.value);
    if (result.kind !== 'answer')
      served.log.warn({ taskId, cause: change.mask(result.message) }, 'The model gave no answer');
    if (outcome.kind === 'answered') return recordReply(change, question, outcome.value);
    const code = outcome.kind === 'lost' && outcome.code === 'timeout' ? 'timeout' : 'agent_error';
    return recordUnreachable(change, code, outcome.message);
  });
}
