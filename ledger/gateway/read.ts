import type { Json } from '../../domain/json.ts';
import type { Outcome } from '../../domain/outcome.ts';
import { reserveCap } from '../caps/caps.ts';
import type { StepRow } from '../store/tables.ts';
import type { TaskChange } from '../tasks/change.ts';
import { type Job, jobFor } from '../tasks/job.ts';
import { resetTries } from '../tasks/retry.ts';
import { noteStep, setError } from '../tasks/steps.ts';
import { type Gathered, recordGathered, recordMishap } from './gather.ts';
import { noteRuling, refuse, rule } from './judge.ts';

/** Judges a read. It may run only if this gives a job. */
export async function claimRead(change: TaskChange, step: StepRow, gathered: Gathered): Promise<Job | undefined> {
  if (!(await recordGathered(change, step, gathered))) return undefined;
  const ruling = await rule(change, step);
  await noteRuling(change, step, ruling);
  if (await refuse(change, step, ruling)) return undefined;
  reserveCap(change, step);
  return jobFor(change, step);
}

/** A read that was allowed is recorded even if its task has been suspended, handed over or cancelled since. */
export async function recordRead(change: TaskChange, job: Job, outcome: Outcome): Promise<void> {
  const step = await change.step(job.step.id);
  const wasInterrupted = step.errorCode === 'interrupted' && change.task.prunedAt === null;
  if (outcome.kind === 'answered' && (wasInterrupted || step.revision === job.step.revision))
    closeRead(change, step, outcome.value);
  else if (outcome.kind !== 'answered' && step.revision === job.step.revision)
    await recordMishap(change, step, outcome);
}

export function closeRead(change: TaskChange, step: StepRow, output: Json): void {
  if (step.isOpen) resetTries(change);
  setError(change, step, undefined);
  step.status = 'read';
  step.isOpen = 0;
  step.outputRef = change.sealPart(change.rights.tool(step), 'output', output);
  noteStep(change, 'step.read', step, {}, { output: step.outputRef });
}
