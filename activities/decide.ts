import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Known } from '../config/agent.ts';
import { checkDecision } from '../config/decision.ts';
import type { Tool } from '../config/tool.ts';
import type { CheckedDecision } from '../domain/decision.ts';
import { offeredTools } from '../domain/manifest.ts';
import type { Outcome } from '../domain/outcome.ts';
import type { Next, Target } from '../domain/protocol.ts';
import { hasEnded } from '../domain/words.ts';
import { askModel } from '../integrations/models/ask.ts';
import { queuedDecision } from '../integrations/models/queue.ts';
import type { Gathered } from '../ledger/gateway/gather.ts';
import { claimRead } from '../ledger/gateway/gather.ts';
import { judgeProposal } from '../ledger/gateway/writes.ts';
import { PALIER } from '../ledger/ledger.ts';
import { readMailbox } from '../ledger/messages/messages.ts';
import { readConversation, spentBudget, takeDecision } from '../ledger/models/conversation.ts';
import type { Question } from '../ledger/models/replies.ts';
import { recordLateReply, recordReply } from '../ledger/models/replies.ts';
import { advance } from '../ledger/tasks/advance.ts';
import type { TaskChange } from '../ledger/tasks/change.ts';
import type { Shown } from '../ledger/tasks/decisions.ts';
import { recordDecision, recordUnreachable, takeTurn } from '../ledger/tasks/decisions.ts';
import type { Job } from '../ledger/tasks/steps.ts';
import { isDue, taskFactsOf } from '../ledger/tasks/steps.ts';
import type { TaskWork } from '../ledger/tasks/transaction.ts';
import { changeTask } from '../ledger/tasks/transaction.ts';
import { suspend } from '../ledger/tasks/waits.ts';
import { childrenOf, prerequisitesOf, resultsOf } from '../ledger/teams/family.ts';
import { gatherWithoutFacts } from './calls.ts';
import type { ServedAgent } from './invoke.ts';
import { begin, copy, invoke, QUICK_MS } from './invoke.ts';

async function readSituation(change: TaskChange): Promise<Shown & { known: Known }> {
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

// A call whose tool has neither facts nor a preview can be judged without asking any other system. So it is judged in
// the transaction that stores its decision, which saves two transactions and a flush. Before that commits,
// only the tool's schema, `resource` and `amount` have run, which are functions of the input alone.

export interface Deciding extends Target {
  /** Whether the current activity would carry on with this work. */
  fits(next: Next): boolean;
}

/** What comes next. If that is a read which has been allowed already, it comes with its job. */
export type NextWork = Next & { claimed?: Job };

/** A schema that has had to wait is asking something, so from then on it runs only once its call is stored and due. */
const waitsToParse = new WeakSet<Tool>();

async function gatherAhead(
  { agent }: ServedAgent,
  decision: CheckedDecision | undefined,
): Promise<Gathered | undefined> {
  if (!decision || !('call' in decision) || decision.fault) return undefined;
  const tool = agent.tools.find(({ name }) => name === decision.call);
  if (!tool || tool.builtIn || tool.facts || tool.preview || waitsToParse.has(tool)) return undefined;
  const gathered = await Promise.race([gatherWithoutFacts(tool, decision.input, QUICK_MS), nextTurn(undefined)]);
  if (!gathered) waitsToParse.add(tool);
  return gathered?.kind === 'answered' ? gathered : undefined;
}

async function judgeAtOnce(
  change: TaskChange,
  seq: number,
  gathered: Gathered,
  { fits }: Deciding,
): Promise<Job | undefined> {
  change.actor = PALIER;
  const due = await advance(change);
  const step = change.openStep;
  if (!step || !fits(due)) return undefined;
  if (isDue(due, 'read', seq)) return claimRead(change, step, gathered);
  if (isDue(due, 'propose', seq)) await judgeProposal(change, step, gathered);
  return undefined;
}

/** Runs `record`, which stores `decision` if that still stands, and adds no step but the decision's. */
async function storeDecision(
  served: ServedAgent,
  target: Deciding,
  decision: CheckedDecision | undefined,
  record: TaskWork<unknown>,
): Promise<NextWork> {
  const gathered = await gatherAhead(served, decision);
  const { result: claimed, next } = await changeTask(served.ledger, target.taskId, async (change, due) => {
    const seq = change.task.stepCount;
    await record(change, due);
    return gathered && change.task.stepCount > seq ? judgeAtOnce(change, seq, gathered, target) : undefined;
  });
  return claimed && isDue(next, 'read', claimed.step.seq) ? { ...next, claimed } : next;
}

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
async function decideByModel(served: ServedAgent, target: Deciding): Promise<NextWork> {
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

async function ask({ agent, manifest }: ServedAgent, known: Known): Promise<Outcome<CheckedDecision>> {
  const tools = offeredTools(manifest.tools);
  const answer = await invoke(
    async (signal) => checkDecision(agent, await agent.decide({ ...known, tools, signal })),
    manifest.limits.decisionMs,
  );
  return answer.kind === 'abstained'
    ? { kind: 'answered', value: { abstain: answer.reason, detail: answer.message } }
    : answer;
}

export async function decide(served: ServedAgent, target: Deciding): Promise<NextWork> {
  if (served.agent.model) return decideByModel(served, target);
  const { taskId, at } = target;
  const { result: shown, next } = await begin(served, taskId, (change, due) =>
    isDue(due, 'decide', at) ? readSituation(change) : undefined,
  );
  if (!shown) return next;

  const answer = await ask(served, shown.known);
  return storeDecision(served, target, answer.kind === 'answered' ? answer.value : undefined, async (change, due) => {
    if (!isDue(due, 'decide', at)) return;
    if (answer.kind === 'answered') return recordDecision(change, answer.value, shown);
    const code = answer.kind === 'lost' && answer.code === 'timeout' ? 'timeout' : 'agent_error';
    served.log.warn({ taskId, code, cause: change.mask(answer.message) }, 'The agent could not decide');
    return recordUnreachable(change, code, answer.message);
  });
}
