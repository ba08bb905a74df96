import type { CheckedDecision, Decision } from '../domain/decision.ts';
import { DECISIONS, failureIn, UNUSABLE } from '../domain/decision.ts';
import { describeIssues } from '../domain/errors.ts';
import { inputFault, isObject, type Json, jsonFault, toJson } from '../domain/json.ts';
import { LIMITS } from '../domain/limits.ts';
import { asResult } from '../domain/outcome.ts';
import { agentName } from '../domain/words.ts';
import type { Agent, DecideContext, Known } from './agent.ts';
import { isOptional } from './manifest.ts';

const KINDS = Object.keys(DECISIONS) as (keyof typeof DECISIONS)[];

function invalid(detail: string): CheckedDecision {
  return { fail: UNUSABLE.decision, detail };
}

/** Holds what an agent answered to the shape of a decision. Anything else becomes a failure that says why. */
export async function checkDecision(agent: Agent, answer: unknown): Promise<CheckedDecision> {
  const kind = isObject(answer) ? KINDS.find((key) => key in answer) : undefined;
  if (!kind) return invalid(`decide must return an object with one of: ${KINDS.join(', ')}.`);
  const parsed = DECISIONS[kind].safeParse(answer);
  if (!parsed.success) return invalid(`The decision is invalid: ${describeIssues(parsed.error.issues)}`);
  const { state, ...decision } = parsed.data;
  if (state === undefined) return checkValues(agent, decision);
  const kept = toJson(state, 'The state');
  if ('fault' in kept) return invalid(kept.fault.message);
  if (Buffer.byteLength(JSON.stringify(kept.value)) > LIMITS.stateBytes)
    return invalid(`The state is over its limit of ${LIMITS.stateBytes} bytes.`);
  return { ...(await checkValues(agent, decision)), state: kept.value };
}

async function checkValues(agent: Agent, decision: Decision): Promise<CheckedDecision> {
  if ('call' in decision) {
    const input = toJson(decision.input === undefined ? {} : decision.input, 'The input');
    if ('fault' in input) return { call: decision.call, input: null, fault: input.fault };
    const fault = inputFault(input.value, 'The input');
    return fault ? { call: decision.call, input: null, fault } : { call: decision.call, input: input.value };
  }
  if ('done' in decision) {
    const { done, accept } = decision;
    const failure = done === undefined || typeof done === 'string' ? failureIn(done ?? '') : undefined;
    if (failure) return { fail: failure.code, detail: failure.message };
    const output = await asResult({ kind: 'answered', value: done }, "The task's output", agent.output);
    if (output.kind !== 'answered') return { fail: UNUSABLE.output, detail: output.message };
    // No step could say that it was changed.
    if (output.warning) return { fail: UNUSABLE.output, detail: "The task's output holds a NUL or a lone surrogate." };
    return { done: output.value, accept };
  }
  const fault = jsonFault(decision, 'The decision');
  return fault ? invalid(fault.message) : (decision as CheckedDecision);
}

/**
 * Gives a task's input as its agent takes it, or what becomes of a task whose input does not fit. The start was held to
 * the JSON Schema alone, and perhaps to another agent's.
 */
export async function checkInput(agent: Agent, known: Known): Promise<{ input: Json } | { instead: CheckedDecision }> {
  if (!agent.input) return { input: known.input };
  const parsed = await agent.input.safeParseAsync(
    known.input === null && isOptional(agent.input) ? undefined : known.input,
  );
  if (parsed.success) return { input: parsed.data as Json };
  const detail = `The task's input does not fit ${agentName(agent)}: ${describeIssues(parsed.error.issues)}`;
  // A failure would undo what has been done.
  return { instead: known.steps.length > 0 ? { handOver: detail } : { fail: 'invalid_input', detail } };
}

/** Asks an agent's `decide`, and checks what goes in and what comes out. */
export async function askAgent(agent: Agent, context: DecideContext): Promise<CheckedDecision> {
  const checked = await checkInput(agent, context);
  return 'instead' in checked ? checked.instead : checkDecision(agent, await agent.decide({ ...context, ...checked }));
}

/** Whether a failure stands for an answer that was no use, and is not one that the agent chose to report. */
export function isUnusable(code: string): boolean {
  return Object.values<string>(UNUSABLE).includes(code);
}
