import { Context } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/common';
import type { Call } from '../../domain/calls.ts';
import { codeOf, ERROR_STATUS, isPalierError, PalierError } from '../../domain/errors.ts';
import { plainDigest } from '../../domain/keyring.ts';
import type { Api } from '../../domain/routes.ts';
import { MAY_HAVE_RUN, type Step, type Task } from '../../domain/tasks.ts';
import { wholeTree } from '../../domain/whole-task.ts';
import type {
  CallOutcome,
  CallRequest,
  KitActivities,
  Order,
  StandingWrite,
  TaskOutcome,
  TaskRequest,
} from './protocol.ts';
import { PENDING } from './protocol.ts';

// Each attempt takes one look, and leaves the wait for the next to Temporal's retries. Every request that it makes is safe
// to repeat, a start too, which therefore also brings back a task that a restored store has lost.

/** The first attempt waits this long for a task that is at work, since many end at once. */
const FIRST_WAIT_MS = 2000;
const SHORTEST_PAUSE_MS = 1000;
const MAX_STANDING = 100;

type Outcome = TaskOutcome | CallOutcome;

/** It begins with the workflow's ID, so that people can find it. */
function idOf({ request, place }: Order): string {
  if (!place) return String(request.id);
  const readable = place.workflowId
    .replace(/[^\w.:-]+/g, '-')
    .replace(/^[_.:-]+/, '')
    .slice(0, 60);
  return `${readable || 'workflow'}.${plainDigest([Context.current().info.namespace, place]).slice(0, 20)}`;
}

function standingIn({ id: taskId, steps }: Task): StandingWrite[] {
  const stands = ({ status, error, warning = '' }: Step): boolean =>
    ['executed', 'verified', 'compensation_failed'].includes(status) ||
    (status !== 'compensated' && warning.includes(MAY_HAVE_RUN)) ||
    (status === 'failed' && error?.code === 'verification_failed');
  return steps
    .filter(stands)
    .flatMap(({ call: tool, operationId }) => (operationId ? { taskId, tool, operationId } : []));
}

async function taskOutcomeOf(api: Api, { id, status, output = null, error }: Task): Promise<TaskOutcome | undefined> {
  if (status === 'completed' || status === 'shadowed') return { id, status, output };
  if ((status !== 'failed' && status !== 'cancelled') || !error) return undefined;
  return { id, status, error, standing: (await wholeTree(api, id)).flatMap(standingIn).slice(0, MAX_STANDING) };
}

function callOutcomeOf({
  id,
  status,
  operationId,
  editedInput,
  output = null,
  verified,
  error,
}: Call): CallOutcome | undefined {
  if (status === 'pending') return undefined;
  return {
    id,
    status,
    operationId,
    editedInput,
    ...(status === 'completed' ? { output, verified } : { error }),
  } as CallOutcome;
}

/** What an operator can put right is waited out, since the task goes on meanwhile. */
const MAY_PASS = ['unauthenticated', 'too_many_tasks'];

function failureOf(error: unknown): unknown {
  if (!isPalierError(error)) return error;
  const { code: type, message } = error;
  // A start lacks only a role or an agent. A cancellation or an undo may be of another subject's task, for good.
  const lacksRight = type === 'forbidden' && Context.current().info.activityType === 'palierRun';
  return ApplicationFailure.create({
    type,
    message,
    nonRetryable: ERROR_STATUS[type] < 500 && !MAY_PASS.includes(type) && !lacksRight,
  });
}

export function createKitActivities(api: Api, longestPauseMs: number): KitActivities {
  async function attempt<Answer>(id: string, look: () => Promise<Answer | undefined>): Promise<Answer> {
    const activity = Context.current();
    const heartbeat = setInterval(() => activity.heartbeat(), 1500);
    const answer = await look()
      .catch((error: unknown) => Promise.reject(failureOf(error)))
      .finally(() => clearInterval(heartbeat));
    if (answer !== undefined) return answer;
    // The pause grows by a tenth each time, so the answer is late by about a tenth of the wait.
    const nextRetryDelay = Math.round(Math.min(SHORTEST_PAUSE_MS * 1.1 ** (activity.info.attempt - 1), longestPauseMs));
    throw ApplicationFailure.create({
      type: PENDING,
      message: `Waiting for Palier's task ${id}.`,
      category: 'BENIGN',
      nextRetryDelay,
    });
  }

  async function start({ kind, request }: Order, id: string): Promise<Outcome | undefined> {
    const started = await (kind === 'task'
      ? api.tasks.start({ ...(request as TaskRequest), id })
      : api.calls.start({ ...(request as CallRequest), id }));
    if (started.id !== id)
      throw new PalierError('unavailable', "The answer is not Palier's. Check palierPlugin's url.");
    return 'steps' in started ? taskOutcomeOf(api, started) : callOutcomeOf(started);
  }

  async function waitBriefly({ kind }: Order, id: string): Promise<Outcome | undefined> {
    if (Context.current().info.attempt > 1) return undefined;
    const task = await api.tasks.wait(id, { timeoutMs: FIRST_WAIT_MS });
    return kind === 'task' ? taskOutcomeOf(api, task) : callOutcomeOf(await api.calls.show(id));
  }

  async function cancel(order: Order, id: string): Promise<Outcome | null | undefined> {
    const task = await api.tasks.show(id, { maxSteps: 0 }).catch(unless('not_found'));
    if (!task) return null;
    // This is refused if the ID is another request's, whose task must be left alone.
    const outcome = await start(order, id);
    if (outcome || task.ending) return outcome;
    await api.tasks
      .cancel(id, {
        reason: `The workflow ${Context.current().info.workflowExecution?.workflowId}, which waited for it, was cancelled.`,
      })
      .catch(unless('task_closed'));
    return waitBriefly(order, id);
  }

  return {
    palierRun(order) {
      const id = idOf(order);
      return attempt(id, async () => (await start(order, id)) ?? waitBriefly(order, id));
    },
    palierCancel: (order) => attempt(idOf(order), () => cancel(order, idOf(order))),
    palierUndo: (id, reason) =>
      attempt(id, async () => {
        const call = await api.calls.undo(id, { reason: reason ?? undefined });
        // It ended between the request and the answer, and the next request undoes it.
        return call.status === 'completed' ? undefined : callOutcomeOf(call);
      }),
  };
}

function unless(code: string): (error: unknown) => Promise<undefined> {
  return async (error) => (codeOf(error) === code ? undefined : Promise.reject(error));
}
