import { operationIdOf } from '../../domain/ids.ts';
import type { StepRow } from '../../store/tables.ts';
import { raiseAlert } from './alerts.ts';
import type { TaskChange } from './change.ts';
import { failTask } from './ending.ts';
import { noteStep } from './steps.ts';

const MAX_EVIDENCE = 100;

export function warnOfLoop(change: TaskChange, step: StepRow, why: string): void {
  step.warning = `${why} If this goes on, the task is stopped as a loop.`;
  noteStep(change, 'loop.warned', step);
}

export async function endInLoop(change: TaskChange, message: string, steps: number[]): Promise<void> {
  await failTask(change, 'loop_detected', message, { steps });
  await raiseAlert(change, {
    kind: 'loop',
    occasion: 'loop',
    message: `The task was stopped as a loop, at step ${steps.at(-1)}.`,
  });
}

/** The call and what came of it. A message's own ID is no news to its sender. */
function signatureOf({ ledger, rights }: TaskChange, step: StepRow): string {
  const isSend = step.tool === 'send_message' && step.effect !== null && rights.tool(step).builtIn !== undefined;
  const result = isSend ? null : (step.outputRef ?? step.errorRef);
  return ledger.keyring.digest('call', [step.tool, step.inputRef, step.status, step.errorCode, result]);
}

async function checkStep(change: TaskChange, step: StepRow): Promise<void> {
  const { tx, task } = change;
  if (step.effect !== null && change.rights.tool(step).polled && step.status === 'read') return;
  step.signature = signatureOf(change, step);
  const { maxRepeats } = change.agent.limits;
  const earlier = await tx
    .selectFrom('steps')
    .select('seq')
    .where('taskId', '=', task.id)
    .where('signature', '=', step.signature)
    .where('seq', '<', step.seq)
    .orderBy('seq', 'desc')
    .limit(maxRepeats)
    .execute();
  if (step.hasHappened && earlier.length === 0) {
    task.loopFrom = step.seq;
    task.hops = 0;
  }

  const repeats = [step.seq, ...earlier.map(({ seq }) => seq).filter((seq) => seq >= task.loopFrom)];
  const why = `${step.tool} has been called ${repeats.length} times with the same input and result, and nothing has changed in between.`;
  if (repeats.length === maxRepeats) warnOfLoop(change, step, why);
  if (repeats.length <= maxRepeats) return;
  const first = Math.max(Math.min(...repeats), step.seq + 1 - MAX_EVIDENCE);
  await endInLoop(
    change,
    why,
    Array.from({ length: step.seq + 1 - first }, (_, at) => first + at),
  );
}

/**
 * Counts each call with its result since the last real news: a new write, a message, or a new agent. Every round of a
 * cycle that changes nothing repeats its first call, so this finds cycles of any length too.
 */
export async function checkForLoops(change: TaskChange): Promise<void> {
  const { task } = change;
  while (!task.ending && !change.openStep && task.checkedSteps < task.stepCount) {
    await checkStep(change, await change.step(operationIdOf(task.id, task.checkedSteps++)));
  }
}
