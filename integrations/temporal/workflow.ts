import { ActivityFailure, ApplicationFailure, CancellationScope, proxyActivities } from '@temporalio/workflow';
import { inputFault } from '../../domain/json.ts';
import { nextPlace } from './lineage.ts';
import type { CallOutcome, CallRequest, KitActivities, Order, TaskOutcome, TaskRequest } from './protocol.ts';
import { REQUEST_MS } from './protocol.ts';

// `palier/workflow`: what a workflow of the user's own calls. Its worker needs `palierPlugin`.

export type { CallOutcome, CallRequest, TaskOutcome, TaskRequest };

function activities(summary: string): KitActivities {
  return proxyActivities<KitActivities>({
    startToCloseTimeout: 6 * REQUEST_MS,
    heartbeatTimeout: 5000,
    // An attempt that may be starting the task is seen through, so that the cancellation comes after it.
    cancellationType: 'WAIT_CANCELLATION_COMPLETED',
    retry: { maximumInterval: 30_000 },
    summary: summary.slice(0, 200),
  });
}

/** Throws Palier's refusal itself, whose `type` is its code. */
async function answerOf<Answer>(ask: () => Promise<Answer>): Promise<Answer> {
  for (;;) {
    try {
      return await ask();
    } catch (error) {
      const cause = error instanceof ActivityFailure ? error.cause : undefined;
      if (!(cause instanceof ApplicationFailure)) throw error;
      // A reset fails an activity that was running at its point.
      if (cause.type !== 'ResetWorkflow') throw cause;
    }
  }
}

function orderOf(kind: Order['kind'], name: string, request: Order['request']): Order {
  // Temporal's converter would turn a Date, a Map or NaN into something else without a word.
  const fault = inputFault(request, 'The request');
  if (fault) throw ApplicationFailure.nonRetryable(fault.message, fault.code);
  const place = request.id === undefined ? nextPlace(`${kind} ${name}`) : undefined;
  if (request.id === undefined && !place)
    throw ApplicationFailure.nonRetryable(
      'A cron workflow must give each request an id. A Schedule need not.',
      'invalid_request',
    );
  // A copy, since it may be sent again after its maker has changed it.
  return { kind, request: JSON.parse(JSON.stringify(request)), place };
}

function leftNothing(outcome: TaskOutcome | CallOutcome): boolean {
  if ('standing' in outcome && outcome.standing.length > 0) return false;
  return outcome.status === 'cancelled' || outcome.status === 'undone';
}

async function run(kind: Order['kind'], name: string, request: Order['request']): Promise<TaskOutcome | CallOutcome> {
  const order = orderOf(kind, name, request);
  const scope = CancellationScope.current();
  if (scope.consideredCancelled) await scope.cancelRequested;
  const { palierRun, palierCancel } = activities(`Palier ${kind}: ${name}`);
  try {
    return await answerOf(() => palierRun(order));
  } catch (error) {
    if (!scope.consideredCancelled) throw error;
    const outcome = await CancellationScope.nonCancellable(() => answerOf(() => palierCancel(order)));
    // If the cancellation came too late, the caller has to learn what was done.
    return outcome === null || leftNothing(outcome) ? scope.cancelRequested : outcome;
  }
}

/** Starts a task, and waits until it has ended. A cancellation cancels the task, and is thrown if no write of it stands. */
export function runTask<Output = unknown>(request: TaskRequest): Promise<TaskOutcome<Output>> {
  return run('task', String(request?.agent).replace(/@.*/, ''), request ?? {}) as Promise<TaskOutcome<Output>>;
}

/** Makes one call through Palier's policy, approvals and verification, and waits for what comes of it. */
export function governedCall<Output = unknown>(call: CallRequest): Promise<CallOutcome<Output>> {
  return run('call', String(call?.tool), call ?? {}) as Promise<CallOutcome<Output>>;
}

/** Undoes a governed call, by its `id` or its `operationId`, and waits for that. It runs in a cancelled workflow too. */
export function undoCall(id: string, { reason }: { reason?: string } = {}): Promise<CallOutcome> {
  return CancellationScope.nonCancellable(() => answerOf(() => activities('Palier undo').palierUndo(id, reason)));
}
