import type { PastStep } from '../../domain/decision.ts';
import type { Json } from '../../domain/json.ts';
import type { Verdict } from '../../domain/policy.ts';
import { agentName } from '../../domain/words.ts';
import { judge } from '../../policies/judge.ts';
import { type Call, type Policy, readsSteps } from '../../policies/policy.ts';
import type { StepRow, TaskRow } from '../../store/tables.ts';
import { stepsAround } from '../reviews/steps-around.ts';
import type { Rights } from '../rights.ts';
import type { TaskChange } from '../task/change.ts';

const STRICTNESS: Verdict['decision'][] = ['allow', 'require_approval', 'suspend', 'deny'];

/** A call, and the means to read what surrounds it: as it is now, or as it was. */
export interface Situation {
  rights: Rights;
  now: number;
  step: Pick<StepRow, 'fingerprint' | 'tool' | 'inputRef' | 'factsRef' | 'resourceRef' | 'amount'>;
  /** The calling task's ancestors from the top, then itself, each with how many steps it had made before the call. */
  line: { task: TaskRow; actions: number }[];
  open(ref: string): Promise<Json>;
  history(task: TaskRow, count: number): Promise<PastStep[]>;
}

/**
 * A child's rights are its own and never wider than its ancestors'. Each of them is judged as if it had done the work
 * below it itself, with its own input and those steps after its own, and the strictest answer holds.
 */
export async function verdictIn(
  { rights, now, step, line, open, history }: Situation,
  policy: Policy,
): Promise<Verdict> {
  const caller = rights.agent(step.fingerprint);
  const { name, effect, category } = rights.tool(step);
  const resource = step.resourceRef ? String(await open(step.resourceRef)) : undefined;
  const input = await open(step.inputRef);
  const facts = step.factsRef ? await open(step.factsRef) : undefined;
  // Written out whole: objects made by a spread each get a layout of their own, and are judged three times as slowly.
  const callBy = (agent: Call['agent'], task: Call['task']): Call => ({
    agent,
    tool: name,
    effect,
    category,
    resource,
    amount: step.amount ?? undefined,
    input,
    facts,
    environment: caller.environment,
    now: new Date(now),
    task,
  });
  let strictest: Verdict | undefined;
  let actions = 0;
  let steps: PastStep[] = [];
  for (const { task, actions: own } of line.toReversed()) {
    actions += own;
    if (readsSteps(policy, name)) steps = [...(await history(task, own)), ...steps];
    const { identity, version } = strictest ? task : caller;
    const seen = { id: task.id, useCase: task.useCase, input: await open(task.inputRef), actions, steps };
    const verdict = judge(policy, callBy({ identity, version }, seen));
    if (!strictest) strictest = verdict;
    else if (STRICTNESS.indexOf(verdict.decision) > STRICTNESS.indexOf(strictest.decision))
      strictest = { ...verdict, reason: `For ${agentName(task)}, which delegated this task: ${verdict.reason}` };
  }
  if (!strictest) throw new Error('A call was judged with no task.');
  return strictest;
}

/** A draft that is being applied is judged in the place where it was made. */
export function verdictOn(change: TaskChange, step: StepRow, policy: Policy): Promise<Verdict> {
  const { ledger, tx, rights, now, origin } = change;
  const own = origin ? { task: origin.task, actions: origin.seq } : { task: change.task, actions: step.seq };
  const line = [...change.principals.map((task) => ({ task, actions: task.stepCount })), own];
  const history = (task: TaskRow, count: number): Promise<PastStep[]> => {
    if (task === origin?.task) return stepsAround(change, origin);
    return task === change.task ? change.history(count) : ledger.history.read(tx, task.id, task.revision, count);
  };
  return verdictIn({ rights, now, step, line, history, open: (ref) => change.open(ref) }, policy);
}
