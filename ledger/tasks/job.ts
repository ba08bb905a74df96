import type { Json } from '../../domain/json.ts';
import type { ToolManifest } from '../../domain/manifest.ts';
import { rememberSecrets } from '../../domain/masking.ts';
import type { Action, Next } from '../../domain/protocol.ts';
import { type Hook, mayRun } from '../../domain/transitions.ts';
import { agentName } from '../../domain/words.ts';
import { openSecrets } from '../payloads.ts';
import type { StepRow } from '../store/tables.ts';
import type { TaskChange } from './change.ts';

export interface TaskFacts {
  id: string;
  agent: string;
  objective: string;
  useCase: string;
  input: Json;
}

/** What a worker is handed so that it can call a tool's functions for one step. */
export interface Job {
  task: TaskFacts;
  /** The step as it was when the job's last transaction committed. */
  step: StepRow;
  tool: ToolManifest;
  input: Json;
  facts: Json;
  output: Json;
}

export function isDue(due: Next, action: Action, at: number): boolean {
  return 'at' in due && due.do === action && due.at === at;
}

export async function taskFactsOf(change: TaskChange): Promise<TaskFacts> {
  const { id, useCase, objectiveRef, inputRef } = change.task;
  rememberSecrets(openSecrets(change.ledger.keyring, change.task));
  const objective = String(await change.open(objectiveRef));
  return { id, agent: agentName(change.task), objective, useCase, input: await change.open(inputRef) };
}

export async function jobFor(change: TaskChange, step: StepRow): Promise<Job> {
  return {
    task: await taskFactsOf(change),
    step,
    tool: change.rights.tool(step),
    input: await change.open(step.callDigest === null ? step.proposedRef : step.inputRef),
    facts: await change.open(step.factsRef),
    output: await change.open(step.outputRef),
  };
}

export function stepDue(change: TaskChange, due: Next, action: Action, at: number): StepRow | undefined {
  return isDue(due, action, at) ? change.openStep : undefined;
}

/** The job's step, if its work is still due and nobody else has touched it since. */
export function stepStillDue(change: TaskChange, due: Next, action: Action, job: Job): StepRow | undefined {
  const step = stepDue(change, due, action, job.step.seq);
  return step?.revision === job.step.revision ? step : undefined;
}

/** The last check before any of a tool's functions: the stored state must permit it. */
export function assertMayRun(step: StepRow, hook: Hook): void {
  if (!step.isOpen || step.effect === null || !mayRun(step.state, step.effect, hook)) {
    throw new Error(`${hook} of a ${step.effect} tool may not run in the state ${step.state}.`);
  }
}
