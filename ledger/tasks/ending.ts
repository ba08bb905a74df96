import { operationIdOf } from '../../domain/ids.ts';
import type { Json } from '../../domain/json.ts';
import type { Cause, TaskError, TaskResult } from '../../domain/teams.ts';
import { childrenOf, resultsOf } from '../teams/results.ts';
import type { TaskChange } from './change.ts';
import { resetTries } from './retry.ts';
import { safeCode } from './steps.ts';
import { closeWait } from './waits.ts';

/** `isTyped` if a person wrote the output, or the error's message. */
export type Ending = (
  | { status: 'completed'; output: Json }
  | { status: 'failed' | 'cancelled'; error: TaskError; keep: boolean }
) & { isTyped?: boolean };

/** Decides how a task ends. From here on it makes no new call; it closes once `windDown` finds nothing left to do. */
export function endTask(change: TaskChange, ending: Ending): void {
  const { task } = change;
  const { isTyped = false } = ending;
  if (task.ending) return;
  if (ending.status === 'completed') {
    task.ending = task.hasShadowed ? 'shadowed' : 'completed';
    task.keep = 1;
    task.outputRef = change.seal(ending.output, [], { isTyped });
  } else {
    const { code, message, ...rest } = ending.error;
    task.ending = ending.status;
    task.keep = ending.keep ? 1 : 0;
    task.errorCode = safeCode(change, code);
    task.errorRef = change.seal(
      { code: task.errorCode, message: isTyped ? change.maskTyped(message) : change.mask(message), ...rest },
      [],
      { isTyped },
    );
  }
  task.sleep = null;
  for (const wait of change.pending('question', 'suspension', 'handover')) closeWait(change, wait, 'withdrawn');
  resetTries(change);
  const data = { status: task.ending, code: task.errorCode, keep: ending.status === 'completed' ? null : ending.keep };
  change.note('task.ending', data, { output: task.outputRef, error: task.errorRef });
}

/** The error of the task's last step, or else a failed child's cause: whatever the agent makes of it, the tool's own code travels up. */
async function causeOf(change: TaskChange): Promise<Cause | undefined> {
  const { id: taskId, stepCount } = change.task;
  const step = stepCount > 0 ? await change.step(operationIdOf(taskId, stepCount - 1)) : undefined;
  if (step?.errorCode)
    return { taskId, tool: step.tool, code: step.errorCode, message: await change.quoteText(step.errorRef) };
  const failed = (await childrenOf(change)).filter(({ status }) => status === 'failed');
  return (await resultsOf(change, failed)).find(({ error }) => error?.cause)?.error?.cause;
}

export async function failTask(
  change: TaskChange,
  code: string,
  message: string,
  more: Partial<TaskError> = {},
): Promise<void> {
  if (change.task.ending) return;
  const cause = more.cause ?? (await causeOf(change));
  const error = { code, message, retryable: false, ...more, ...(cause ? { cause } : {}) };
  endTask(change, { status: 'failed', error, keep: change.agent.onFailure === 'keep' });
}

/** Fails a task because another has, with that one's cause and, unless another is given, its code. */
export function failOver(
  change: TaskChange,
  { taskId, status, error }: TaskResult,
  role: string,
  code?: string,
): Promise<void> {
  const message = `The ${role} ${taskId} ${status === 'failed' ? 'failed' : `was ${status}`} (${error?.code}): ${error?.message}`;
  const more = { retryable: error?.retryable ?? false, ...(error?.cause ? { cause: error.cause } : {}) };
  return failTask(change, code ?? String(error?.code), message, more);
}
