import type { Agent, DecideContext } from '../config/agent.ts';
import { DECISIONS, type Decision } from '../domain/decision.ts';
import { failureIn } from '../domain/free-text-ending.ts';
import { isObject, jsonFault, toJson } from '../domain/json.ts';
import type { Outcome } from '../domain/outcome.ts';
import type { Next, Target } from '../domain/protocol.ts';
import { describeIssues } from '../domain/validate.ts';
import { hasEnded } from '../domain/words.ts';
import { type CheckedDecision, recordDecision, recordUnreachable } from '../ledger/task/decisions.ts';
import { isDue, taskFactsOf } from '../ledger/task/job.ts';
import { changeTask } from '../ledger/task/transaction.ts';
import { readMailbox } from '../ledger/team/mailbox.ts';
import { childrenOf, prerequisitesOf, resultsOf } from '../ledger/team/results.ts';
import { asResult, invoke } from './invoke.ts';
import { begin, copy, type ServedAgent } from './served-agent.ts';

const KINDS = Object.keys(DECISIONS) as (keyof typeof DECISIONS)[];

function invalid(detail: string): CheckedDecision {
  return { fail: 'invalid_decision', detail };
}

async function check(agent: Agent, answer: unknown): Promise<CheckedDecision> {
  const kind = isObject(answer) ? KINDS.find((key) => key in answer) : undefined;
  if (!kind) return invalid(`decide must return an object with one of: ${KINDS.join(', ')}.`);
  const parsed = DECISIONS[kind].safeParse(answer);
  if (!parsed.success) return invalid(`The decision is invalid: ${describeIssues(parsed.error.issues)}`);
  const decision: Decision = parsed.data;

  if ('call' in decision) {
    const input = toJson(decision.input === undefined ? {} : decision.input, 'The input');
    return 'fault' in input
      ? { call: decision.call, input: null, fault: input.fault }
      : { call: decision.call, input: input.value };
  }
  if ('done' in decision) {
    const { done, accept } = decision;
    const failure = done === undefined || typeof done === 'string' ? failureIn(done ?? '') : undefined;
    if (failure) return { fail: failure.code, detail: failure.message };
    const output = await asResult({ kind: 'answered', value: done }, "The task's output", agent.output);
    return output.kind === 'answered'
      ? { done: output.value, accept }
      : { fail: 'invalid_output', detail: output.message };
  }
  const fault = jsonFault(decision, 'The decision');
  return fault ? invalid(fault.message) : decision;
}

async function ask(
  { agent, manifest }: ServedAgent,
  known: Omit<DecideContext, 'signal' | 'tools'>,
): Promise<Outcome<CheckedDecision>> {
  const tools = manifest.tools.map(({ name, description, inputSchema, effect }) => ({
    name,
    description,
    inputSchema,
    effect,
  }));
  const answer = await invoke(
    async (signal) => check(agent, await agent.decide({ ...known, tools, signal })),
    manifest.limits.decisionMs,
  );
  return answer.kind === 'abstained'
    ? { kind: 'answered', value: { abstain: answer.reason, detail: answer.message } }
    : answer;
}

export async function decide(served: ServedAgent, { taskId, at }: Target): Promise<Next> {
  const { result: shown, next } = await begin(served, taskId, async (change, due) => {
    if (!isDue(due, 'decide', at)) return undefined;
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
  });
  if (!shown) return next;

  const answer = await ask(served, shown.known);
  const recorded = await changeTask(served.ledger, taskId, async (change, due) => {
    if (!isDue(due, 'decide', at)) return;
    if (answer.kind === 'answered') return recordDecision(change, answer.value, shown);
    const code = answer.kind === 'lost' && answer.code === 'timeout' ? 'timeout' : 'agent_error';
    served.log.warn({ taskId, code, cause: change.mask(answer.message) }, 'The agent could not decide');
    return recordUnreachable(change, code, answer.message);
  });
  return recorded.next;
}
