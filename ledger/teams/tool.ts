import type { StepError } from '../../domain/decision.ts';
import type { Json } from '../../domain/json.ts';
import type { Particulars } from '../../domain/outcome.ts';
import type { Spawn } from '../../domain/protocol.ts';
import { raiseAlert } from '../alerts/alerts.ts';
import type { StepRow, TaskRow } from '../store/tables.ts';
import type { TaskChange } from '../tasks/change.ts';
import { taskNamed } from './gate.ts';

/** Where a call of a built-in tool stands: it has an output, has failed, or waits. */
export type Progress = { output: Json } | { error: StepError } | { spawn?: Spawn };

/** A tool that is carried out in the store, in the transaction that judges it, and so happens exactly once. */
export interface TeamTool<Input> {
  describe?(change: TaskChange, input: Input): Promise<Partial<Particulars>>;
  start(change: TaskChange, step: StepRow, input: Input): Promise<Progress>;
  /** Looks again at a call that waits. */
  poll?(change: TaskChange, step: StepRow, input: Input): Promise<Progress>;
}

export function failure(code: string, message: string): { error: StepError } {
  return { error: { code, message } };
}

export async function deadlock(change: TaskChange, step: StepRow, circle: readonly string[]): Promise<Progress> {
  const message = `These tasks would wait for each other for ever: ${circle.join(' waits for ')}.`;
  await raiseAlert(change, { kind: 'deadlock', occasion: step.id, message });
  return failure('deadlock', message);
}

/** Results pass only within a team, so a task outside it is as good as unknown. */
export async function teammatesNamed(
  change: TaskChange,
  names: readonly string[],
): Promise<TaskRow[] | { error: StepError }> {
  const found = new Map<string, TaskRow>();
  for (const name of names) {
    const task = await taskNamed(change, name);
    if (task?.teamId !== change.task.teamId) return failure('unknown_task', `The team has no task ${name}.`);
    found.set(task.id, task);
  }
  return [...found.values()];
}
