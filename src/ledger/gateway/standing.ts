import type { Verdict } from '../../domain/policy.ts';
import { agentName, Tier } from '../../domain/words.ts';
import { judge } from '../../policies/judge.ts';
import { type Call, type Policy, readsSteps } from '../../policies/policy.ts';
import type { StepRow } from '../../store/tables.ts';
import type { TaskChange } from '../task/change.ts';

// A child's rights are its own and never wider than its ancestors': its call is judged as each of them, and the
// strictest answer holds.

const STRICTNESS: Verdict['decision'][] = ['allow', 'require_approval', 'suspend', 'deny'];

async function callOf(change: TaskChange, step: StepRow, policy: Policy): Promise<Call> {
  const { task, rights } = change;
  const { identity, version, environment } = rights.agent(step.fingerprint);
  const { name, effect, category } = rights.tool(step);
  const steps = readsSteps(policy, name) ? await change.history(step.seq) : [];
  return {
    agent: { identity, version },
    tool: name,
    effect,
    category,
    resource: step.resourceRef ? String(await change.open(step.resourceRef)) : undefined,
    amount: step.amount ?? undefined,
    input: await change.open(step.inputRef),
    facts: step.factsRef ? await change.open(step.factsRef) : undefined,
    environment,
    now: new Date(change.now),
    task: { id: task.id, useCase: task.useCase, input: await change.open(task.inputRef), actions: step.seq, steps },
  };
}

export async function verdictOn(change: TaskChange, step: StepRow, policy: Policy): Promise<Verdict> {
  const call = await callOf(change, step, policy);
  let strictest = judge(policy, call);
  let { actions, steps } = call.task;
  // Each ancestor is judged as if it had done the work below it itself: with its own input, and those steps after its own.
  for (const ancestor of change.ancestors.toReversed()) {
    const { id, identity, version, useCase, revision, stepCount } = ancestor;
    actions += stepCount;
    if (readsSteps(policy, call.tool))
      steps = [...(await change.ledger.history.read(change.tx, id, revision, stepCount)), ...steps];
    const task = { id, useCase, input: await change.open(ancestor.inputRef), actions, steps };
    const verdict = judge(policy, { ...call, agent: { identity, version }, task });
    if (STRICTNESS.indexOf(verdict.decision) <= STRICTNESS.indexOf(strictest.decision)) continue;
    strictest = { ...verdict, reason: `For ${agentName(ancestor)}, which delegated this task: ${verdict.reason}` };
  }
  return strictest;
}

/** The tier and the bound that a write has. */
export interface Standing {
  tier: Tier;
  maxAmount: number | undefined;
  grantId: string | undefined;
  /** The ancestor whose tier is lower than the agent's own. */
  limitedBy?: string;
}

export function standingOf({ rights, task, ancestors, now }: TaskChange, step: StepRow): Standing {
  const grantOf = (fingerprint: string, useCase: string) =>
    rights.grantFor(rights.agent(fingerprint), useCase, String(step.category), now);
  const own = task.inShadow ? undefined : grantOf(step.fingerprint, task.useCase);
  const standing: Standing = { tier: own?.tier ?? 'shadow', maxAmount: own?.maxAmount ?? undefined, grantId: own?.id };

  for (const ancestor of ancestors) {
    const { tier = 'shadow', maxAmount = null } = grantOf(ancestor.fingerprint, ancestor.useCase) ?? {};
    if (maxAmount !== null) standing.maxAmount = Math.min(maxAmount, standing.maxAmount ?? maxAmount);
    if (Tier.options.indexOf(tier) >= Tier.options.indexOf(standing.tier)) continue;
    standing.tier = tier;
    standing.limitedBy = agentName(ancestor);
  }
  return standing;
}
