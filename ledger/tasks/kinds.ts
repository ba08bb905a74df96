import { operationIdOf } from '../../domain/ids.ts';
import { agentName } from '../../domain/words.ts';
import type { Db } from '../store/engine.ts';
import type { TaskRow } from '../store/task-rows.ts';
import { ancestorsOf } from '../teams/family.ts';
import type { Origin, TaskChange } from './change.ts';
import { endTask, failTask } from './ending.ts';
import { handOver } from './holds.ts';
import { isInFlight } from './steps.ts';

/** When the task of an outside agent completes for want of a call. No time counts while anything is pending. */
export function idleAt(change: TaskChange): number | undefined {
  const { task, agent, now } = change;
  if (!agent.outside || task.ending || task.sleep === 'blocked') return undefined;
  if (change.openStep || change.pending().length > 0) return undefined;
  return (change.hasNotes ? now : task.updatedAt) + agent.outside.idleMs;
}

async function wasOpenedByItsAgent({ tx, task }: TaskChange): Promise<boolean> {
  const first = await tx
    .selectFrom('outsideCalls')
    .innerJoin('steps', 'steps.id', 'outsideCalls.stepId')
    .select('steps.fingerprint')
    .where('stepId', '=', operationIdOf(task.id, 0))
    .executeTakeFirst();
  return first?.fingerprint === task.fingerprint;
}

export async function applyIdleness(change: TaskChange): Promise<void> {
  const at = idleAt(change);
  if (at === undefined || change.now < at) return;
  // No call can reach a task that was started for an outside agent, so completing it would claim work never done.
  if (!(await wasOpenedByItsAgent(change))) {
    const summary = `${agentName(change.agent)} is an outside agent. It opens its own tasks, and cannot be given one.`;
    return handOver(change, 'agent_unreachable', summary);
  }
  change.note('task.idle', { idleMs: change.agent.outside?.idleMs });
  endTask(change, { status: 'completed', output: null });
}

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
