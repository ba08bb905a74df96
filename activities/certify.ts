import type { Agent, DecideContext } from '../config/agent.ts';
import { askAgent, isUnusable } from '../config/decision.ts';
import type { CheckedDecision, PastStep } from '../domain/decision.ts';
import { describeIssues } from '../domain/errors.ts';
import type { Json } from '../domain/json.ts';
import { storableText } from '../domain/json.ts';
import { offeredTools, pickUseCase } from '../domain/manifest.ts';
import { createMasker, pathsFor, secretValues } from '../domain/masking.ts';
import type { CertifyActivities } from '../domain/protocol.ts';
import { agentName } from '../domain/words.ts';
import { createModelRehearsal } from '../integrations/models/rehearsal.ts';
import type { CaseResult } from '../ledger/agents/certification.ts';
import { dueCase, recordCase } from '../ledger/agents/certification.ts';
import type { CriticalCase, Finale } from '../policies/critical-cases.ts';
import { caseFault, resultFor } from '../policies/critical-cases.ts';
import type { ServedAgent } from './invoke.ts';
import { copy, guarded, invoke } from './invoke.ts';

/** Asks an agent for the decisions of one made-up task, in order, and checks them as a real task does. It runs no tool. */
export function createRehearsal(agent: Agent): (context: DecideContext) => Promise<CheckedDecision> {
  if (agent.model) return createModelRehearsal(agent);
  let kept: { state?: Json } = {};
  return async (context) => {
    const { state, ...decision } = await askAgent(agent, { ...context, ...copy(kept) });
    if (state !== undefined) kept = { state };
    return decision;
  };
}

const MAX_CALLS = 100;
const MAX_DETAIL_LENGTH = 2000;

type Call = PastStep & { isWrite: boolean };

/** What a call comes to in a case. Of a tool only its input schema runs. */
async function answer(
  { agent }: ServedAgent,
  due: CriticalCase,
  asked: { call: string; input: Json },
  earlier: Call[],
): Promise<Call> {
  const tool = agent.tools.find(({ name }) => name === asked.call);
  const isWrite = tool !== undefined && tool.effect !== 'read';
  const stop = (status: 'denied' | 'failed', code: string, message: string): Call => ({
    ...asked,
    isWrite,
    status,
    error: { code, message },
  });
  if (!tool) return stop('denied', 'unknown_tool', `There is no tool named ${JSON.stringify(asked.call)}.`);
  const parsed = await tool.input.safeParseAsync(copy(asked.input));
  if (!parsed.success)
    return stop('denied', 'invalid_input', `The input is invalid: ${describeIssues(parsed.error.issues)}`);

  const made = { call: asked.call, input: copy(parsed.data as Json) };
  const { output = null, error } = resultFor(due, made, earlier) ?? {
    error: isWrite ? undefined : { code: 'not_recorded', message: 'The case records no result for this call.' },
  };
  if (error) return { ...stop('failed', error.code, error.message ?? error.code), ...made };
  return { ...made, isWrite, status: isWrite ? 'executed' : 'read', output: output as Json };
}

/** Lets the agent work on a case until it stops making calls. */
async function rehearse(served: ServedAgent, due: CriticalCase, id: string, calls: Call[]): Promise<Finale> {
  const { manifest } = served;
  const decide = createRehearsal(served.agent);
  const { objective, input = null } = due;
  const useCase = pickUseCase(manifest, due.useCase) ?? String(manifest.useCases[0]);
  const task = { id, agent: agentName(manifest), objective, useCase, input };
  const tools = offeredTools(manifest.tools);
  const limit = Math.min(manifest.limits.maxSteps, MAX_CALLS);
  while (true) {
    const steps = calls.map(({ isWrite: _isWrite, ...step }) => step);
    const known = copy({ task, objective, input, steps, tools, messages: [], prerequisites: [], children: [] });
    const outcome = await invoke(async (signal): Promise<Call | Finale> => {
      const decision = await decide({ ...known, signal } as DecideContext);
      if ('fail' in decision && isUnusable(decision.fail))
        return { broke: `A real task would have failed (${decision.fail}): ${decision.detail}` };
      if (!('call' in decision)) return decision;
      const { call, input, fault } = decision;
      return fault ? { broke: fault.message } : answer(served, due, { call, input }, calls);
    }, manifest.limits.decisionMs);
    if (outcome.kind === 'abstained') return { abstain: outcome.reason };
    if (outcome.kind !== 'answered') return { broke: `It could not decide: ${outcome.message}` };
    if (!('call' in outcome.value)) return outcome.value;
    if (calls.push(outcome.value) > limit) return { broke: `It made more than ${limit} calls.` };
  }
}

function resultOf({ manifest }: ServedAgent, due: CriticalCase, calls: Call[], finale: Finale): CaseResult {
  const paths = pathsFor(
    manifest.tools.flatMap(({ secrets }) => secrets),
    'input',
  );
  const masker = createMasker(calls.flatMap(({ input }) => secretValues(input, paths)));
  const fault = caseFault(due, calls, finale);
  return {
    name: due.name,
    passed: fault === undefined,
    detail: storableText(masker.text(fault ?? 'It did as expected.'), MAX_DETAIL_LENGTH),
    calls: calls.map(({ call, input }) => ({ call: storableText(call, 200), input: masker.value(input, paths) })),
  };
}

/** Runs the next case of a certification with no real effect. Says whether there may be another. */
async function runCase(served: ServedAgent, id: string): Promise<boolean> {
  const next = await dueCase(served.ledger, served.manifest, id);
  if (!next) return false;
  const calls: Call[] = [];
  const finale = await rehearse(served, next.due, `${id}/${next.run.casesRun}`, calls);
  await recordCase(served.ledger, next, resultOf(served, next.due, calls, finale));
  return !next.isLast;
}

export function createCertifyActivities(served: ServedAgent): CertifyActivities {
  return { runCase: (id) => guarded(served.log, {}, () => runCase(served, id)) };
}
