import { operationIdOf } from '../../domain/ids.ts';
import type { Db } from '../../store/engine.ts';
import type { Origin, TaskChange } from '../task/change.ts';
import { endTask, failTask } from '../task/ending.ts';
import { ancestorsOf } from '../team/family.ts';

// A task that applies a draft has that one call to make, and no agent decides for it.

export async function loadOrigin(db: Db, operationId: string): Promise<Origin> {
  const { seq, ...task } = await db
    .selectFrom('steps')
    .innerJoin('tasks', 'tasks.id', 'steps.taskId')
    .selectAll('tasks')
    .select('steps.seq')
    .where('steps.id', '=', operationId)
    .executeTakeFirstOrThrow();
  return { task, seq, ancestors: await ancestorsOf(db, task) };
}

/** Ends such a task as its call has ended. */
export async function endIfApplied(change: TaskChange): Promise<void> {
  const { task } = change;
  if (task.applies === null || task.ending || change.openStep || change.pending().length > 0) return;
  const step = await change.step(operationIdOf(task.id, task.stepCount - 1));
  if (step.status === 'executed' || step.status === 'verified')
    return endTask(change, { status: 'completed', output: await change.open(step.outputRef) });
  await failTask(change, step.errorCode ?? step.status, String(await change.open(step.errorRef)));
}
