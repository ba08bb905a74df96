import { operationIdOf } from '../../domain/ids.ts';
import type { Db } from '../store/engine.ts';
import type { TaskRow } from '../store/tables.ts';
import type { Origin, TaskChange } from '../tasks/change.ts';
import { endTask, failTask } from '../tasks/ending.ts';
import { isInFlight } from '../tasks/steps.ts';
import { ancestorsOf } from '../teams/family.ts';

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

/** The first of these that has failed or was cancelled. */
export function firstStopped<Task extends Pick<TaskRow, 'ending'>>(tasks: readonly Task[]): Task | undefined {
  return tasks.find(({ ending }) => ending === 'failed' || ending === 'cancelled');
}

async function whyWithdrawn({ tx, task }: TaskChange, origin: Origin): Promise<string | undefined> {
  const stopped = firstStopped([origin.task, ...origin.ancestors]);
  if (stopped) return `The task ${stopped.id}, for which this was drafted, is ${stopped.ending}.`;
  const review = await tx.selectFrom('reviews').selectAll().where('id', '=', String(task.applies)).executeTakeFirst();
  return review?.status === 'wrong' ? `${review.reviewedBy} has since found the draft wrong.` : undefined;
}

/** Ends such a task as its call has ended, or before the call is sent if the draft no longer stands. */
export async function endIfApplied(change: TaskChange): Promise<void> {
  const { task, origin, openStep } = change;
  if (!origin || task.ending) return;
  const message = openStep && !(await isInFlight(change, openStep)) && (await whyWithdrawn(change, origin));
  if (message)
    return endTask(change, {
      status: 'cancelled',
      error: { code: 'draft_withdrawn', message, retryable: false },
      keep: true,
    });
  if (openStep || change.pending().length > 0) return;
  const step = await change.step(operationIdOf(task.id, task.stepCount - 1));
  if (step.status === 'executed' || step.status === 'verified')
    return endTask(change, { status: 'completed', output: await change.open(step.outputRef) });
  await failTask(change, step.errorCode ?? step.status, await change.quoteText(step.errorRef));
}
