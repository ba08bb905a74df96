import type { Json } from '../../domain/json.ts';
import type { Mishap, Particulars } from '../../domain/outcome.ts';
import { normaliseResource } from '../../policies/resource.ts';
import type { StepRow } from '../../store/tables.ts';
import type { TaskChange } from '../task/change.ts';
import { retryLater } from '../task/retry.ts';
import { noteStep, stopStep } from '../task/steps.ts';
import { suspend } from '../task/waits.ts';

/** How often a function that changes nothing is tried before its step fails. */
const MAX_TRIES = 3;

/** What the worker found out about a call before it is judged. */
export type Gathered =
  | { kind: 'answered'; input: Json; particulars: Particulars }
  | { kind: 'unfit'; code: 'invalid_input' | 'invalid_resource' | 'invalid_amount'; message: string }
  | Mishap;

/** A function that changes nothing (`facts`, `preview`, a read) gave no value. */
export async function recordMishap(change: TaskChange, step: StepRow, mishap: Mishap): Promise<void> {
  const { message } = mishap;
  const code = mishap.kind === 'abstained' ? mishap.reason : mishap.code;
  if (mishap.kind === 'lost' && change.task.tries + 1 < MAX_TRIES) {
    noteStep(change, 'step.retried', step, { code }, { reason: change.sealText(message) });
    return retryLater(change);
  }
  if (mishap.kind === 'lost' && step.status === 'executing') {
    // The call has been confirmed, so it is kept for when its facts can be read again.
    return suspend(change, 'facts_unavailable', `${step.tool} could not check its facts: ${message}`, step.id);
  }
  await stopStep(change, step, 'failed', { code, message });
  if (mishap.kind === 'abstained') suspend(change, mishap.reason, message);
  else if (code === 'timeout') suspend(change, 'slow_service', `${step.tool} keeps timing out. ${message}`);
  else if (code === 'interface_changed') suspend(change, code, message);
}

function amountProblem(amount: number | undefined): string | undefined {
  if (amount === undefined || (Number.isFinite(amount) && amount >= 0)) return undefined;
  return `The amount ${amount} is not a finite number of zero or more.`;
}

/** Puts what was gathered on the step. Says false if that closed or postponed the step instead. */
export async function recordGathered(change: TaskChange, step: StepRow, gathered: Gathered): Promise<boolean> {
  const deny = async (code: string, message: string): Promise<false> => {
    await stopStep(change, step, 'denied', { code, message });
    return false;
  };
  if (gathered.kind === 'unfit') return deny(gathered.code, gathered.message);
  if (gathered.kind !== 'answered') {
    await recordMishap(change, step, gathered);
    return false;
  }

  const { keyring } = change.ledger;
  const tool = change.rights.tool(step);
  const { facts, resource: raw, amount } = gathered.particulars;
  step.inputRef = change.sealPart(tool, 'input', gathered.input);
  // Keyed on the top task, so that delegating a call does not make it a new one.
  const top = change.principals[0] ?? change.origin?.task ?? change.task;
  step.callDigest = keyring.digest('call', [top.id, step.tool, gathered.input]);
  step.factsRef = facts === null ? null : change.sealPart(tool, 'facts', facts);

  const named = raw === undefined ? undefined : normaliseResource(raw);
  if (named && 'problem' in named) return deny('invalid_resource', named.problem);
  const problem = amountProblem(amount);
  if (problem) return deny('invalid_amount', problem);
  step.resourceRef = named ? change.seal(named.resource) : null;
  step.resourceDigest = named ? keyring.digest('resource', named.resource) : null;
  step.amount = amount ?? null;
  return true;
}
