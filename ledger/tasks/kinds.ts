import { operationIdOf } from '../../domain/ids.ts';
import { agentName, type StepStatus } from '../../domain/words.ts';
import type { Db } from '../store/engine.ts';
import type { StepRow, TaskRow } from '../store/task-rows.ts';
import { ancestorsOf } from '../teams/family.ts';
import type { TaskChange } from './change.ts';
import { endTask, failTask } from './ending.ts';
import { handOver } from './holds.ts';
import { addStep, dropStep, isInFlight } from './steps.ts';

/** Where a task's calls are judged, bounded and counted. */
export interface Home {
  task: TaskRow;
  /** From the top. */
  ancestors: TaskRow[];
  /** The step of that task which is being applied, if one is. */
  draft?: { id: string; seq: number };
}

/** All that differs between an agent's task, an outside agent's, one that applies a draft, and a single call. */
export interface TaskKind {
  /** Whether Palier asks an agent for the next decision. */
  asksAgent: boolean;
  /** A reviewer has accepted its one call, and answers for that as an approver does. */
  isReviewed: boolean;
  homeOf(change: TaskChange): Home;
  /** Ends the task, if its kind has a reason to. */
  advance(change: TaskChange): Promise<void>;
  /** When `advance` next has something to do, if only time need pass. */
  wakeAt(change: TaskChange): number | undefined;
}

const AGENT_TASK: TaskKind = {
  asksAgent: true,
  isReviewed: false,
  homeOf: ({ task, ancestors }) => ({ task, ancestors }),
  advance: async () => {},
  wakeAt: () => undefined,
};

/** An outside agent sends its calls in, and never says that it is done. */
const OUTSIDE_TASK: TaskKind = { ...AGENT_TASK, asksAgent: false, advance: advanceOutside, wakeAt: idleAt };

/** It has one call to make, which counts as made by the task that drafted it. */
const APPLIED_DRAFT: TaskKind = {
  ...AGENT_TASK,
  asksAgent: false,
  isReviewed: true,
  homeOf: ({ origin }) => origin as Home,
  advance: advanceDraft,
};

/** Its starter has chosen its one call. */
const SINGLE_CALL: TaskKind = { ...AGENT_TASK, asksAgent: false, advance: advanceCall };

export function kindOf({ task, agent }: TaskChange): TaskKind {
  if (task.applies !== null) return APPLIED_DRAFT;
  if (task.tool !== null) return SINGLE_CALL;
  return agent.outside ? OUTSIDE_TASK : AGENT_TASK;
}

/** When the task of an outside agent completes: for want of a call, or as its session has ended. No time counts while anything is pending. */
function idleAt(change: TaskChange): number | undefined {
  const { task, agent, now } = change;
  if (!agent.outside || task.ending || task.sleep === 'blocked') return undefined;
  if (change.openStep || change.pending().length > 0) return undefined;
  if (task.isSessionOver) return now;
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

async function advanceOutside(change: TaskChange): Promise<void> {
  for (const step of change.openSteps) {
    const what = step.isWithdrawn ? 'Its caller withdrew it' : change.task.isSessionOver && 'The session was ended';
    if (what) await dropStep(change, step, 'withdrawn', what);
  }
  const at = idleAt(change);
  if (at === undefined || change.now < at) return;
  // No call can reach a task that was started for an outside agent, so completing it would claim work never done.
  if (!(await wasOpenedByItsAgent(change))) {
    const summary = `${agentName(change.agent)} is an outside agent. It opens its own tasks, and cannot be given one.`;
    return handOver(change, 'agent_unreachable', summary);
  }
  if (!change.task.isSessionOver) change.note('task.idle', { idleMs: change.agent.outside?.idleMs });
  endTask(change, { status: 'completed', output: null });
}

/** The place of a step, as the home of a task that applies it. */
export async function loadOrigin(db: Db, operationId: string): Promise<Required<Home>> {
  const { seq, ...task } = await db
    .selectFrom('steps')
    .innerJoin('tasks', 'tasks.id', 'steps.taskId')
    .selectAll('tasks')
    .select('steps.seq')
    .where('steps.id', '=', operationId)
    .executeTakeFirstOrThrow();
  return { task, ancestors: await ancestorsOf(db, task), draft: { id: operationId, seq } };
}

/** The first of these that has failed or was cancelled. */
export function firstStopped<Task extends Pick<TaskRow, 'ending'>>(tasks: readonly Task[]): Task | undefined {
  return tasks.find(({ ending }) => ending === 'failed' || ending === 'cancelled');
}

async function whyWithdrawn({ tx, task, home }: TaskChange): Promise<string | undefined> {
  const stopped = firstStopped([home.task, ...home.ancestors]);
  if (stopped) return `The task ${stopped.id}, for which this was drafted, is ${stopped.ending}.`;
  const review = await tx.selectFrom('reviews').selectAll().where('id', '=', String(task.applies)).executeTakeFirst();
  return review?.status === 'wrong' ? `${review.reviewedBy} has since found the draft wrong.` : undefined;
}

/** A task that applies a draft has one step, so it ends when that step does, or sooner if the draft is withdrawn. */
async function advanceDraft(change: TaskChange): Promise<void> {
  const { task, openStep } = change;
  if (task.ending) return;
  const message = openStep && !(await isInFlight(change, openStep)) && (await whyWithdrawn(change));
  if (message)
    return endTask(change, {
      status: 'cancelled',
      error: { code: 'draft_withdrawn', message, retryable: false },
      keep: true,
    });
  const step = await closedCall(change);
  if (step) await endWith(change, step, ['executed', 'verified']);
}

/** The last step, once nothing is open or pending. */
async function closedCall(change: TaskChange): Promise<StepRow | undefined> {
  const { task, openStep } = change;
  if (task.ending || openStep || change.pending().length > 0) return undefined;
  return change.step(operationIdOf(task.id, task.stepCount - 1));
}

async function endWith(change: TaskChange, step: StepRow, successes: readonly StepStatus[]): Promise<void> {
  if (successes.includes(step.status))
    return endTask(change, { status: 'completed', output: await change.open(step.outputRef) });
  await failTask(change, step.errorCode ?? step.status, await change.quoteText(step.errorRef));
}

/** Whether a handover or a relaunch gave the step up. Each ends a turn, which a tool that fails with such a code does not. */
async function wasDropped(change: TaskChange, step: StepRow): Promise<boolean> {
  const codes = ['handed_over', 'reassigned', step.effect === 'read' && 'interrupted'];
  if (!codes.includes(String(step.errorCode))) return false;
  return (await change.allSteps()).filter(({ row }) => row.status !== 'edited').length <= change.task.turn;
}

async function advanceCall(change: TaskChange): Promise<void> {
  const step = await closedCall(change);
  if (!step) return;
  if (!(await wasDropped(change, step)))
    return endWith(change, step, ['read', 'executed', 'verified', 'shadowed', 'drafted']);
  // An agent would propose it again, and here there is none. An edit stays one, and is judged as one.
  const edited = step.editedFrom === null ? undefined : await change.step(operationIdOf(step.taskId, step.editedFrom));
  addStep(change, step.tool, await change.open(step.proposedRef), edited);
}
