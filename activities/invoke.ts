import { asyncLocalStorage, Context } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/common';
import type { z } from 'zod';
import type { Agent } from '../config/agent.ts';
import type { Logger } from '../config/log.ts';
import type { Tool, ToolContext } from '../config/tool.ts';
import { codeOf, hasName, messageOf, PalierError } from '../domain/errors.ts';
import { isObject } from '../domain/json.ts';
import { LIMITS } from '../domain/limits.ts';
import type { AgentManifest } from '../domain/manifest.ts';
import type { Part } from '../domain/masking.ts';
import { pathsFor, rememberSecrets, secretValues } from '../domain/masking.ts';
import type { Outcome, ToolFailure } from '../domain/outcome.ts';
import { asResult } from '../domain/outcome.ts';
import type { Next } from '../domain/protocol.ts';
import type { SpanKey } from '../domain/traces.ts';
import type { Hook } from '../domain/transitions.ts';
import { AbstentionReason, agentName } from '../domain/words.ts';
import type { Tracer } from '../integrations/otel/spans.ts';
import type { Gathered } from '../ledger/gateway/gather.ts';
import type { Ledger } from '../ledger/ledger.ts';
import type { TaskChange } from '../ledger/tasks/change.ts';
import type { Job } from '../ledger/tasks/steps.ts';
import { assertMayRun } from '../ledger/tasks/steps.ts';

// How an activity runs the user's code: under a timeout, on copies of its values, and with no error's text reaching
// Temporal.

/** One agent version as this worker serves it. */
export interface ServedAgent {
  ledger: Ledger;
  agent: Agent;
  manifest: AgentManifest;
  queue: string;
  log: Logger;
  /** Absent while tracing is off. */
  tracer?: Tracer | undefined;
}

/** Some of the user's code, which a transaction has allowed to run. */
export interface Call {
  /** As an alert would name it, such as "the verify of refund". */
  name: string;
  /** The span of the task's under which it runs. */
  span: SpanKey;
  /** Runs it, outside any transaction, and gives the transaction that records what came of it. */
  make(): Promise<Recording>;
  /** Its answer cannot be had again, or only at a price, so it is held through an outage of the store. */
  isKept?: boolean;
}

/** What is known of a step that was just added, which lets it be judged in the same transaction. */
export interface HeadStart {
  seq: number;
  gathered: Gathered;
}

/** Gives the next call of the same work, if there is one. */
export type Recording = (change: TaskChange, due: Next) => Promise<Call | HeadStart | undefined>;

/** The only way to the functions of a tool that reach other systems: it is given out for one function, and only if the step's stored state permits that. */
export function toolFor({ agent }: ServedAgent, job: Job, hook: Hook): Tool {
  assertMayRun(job.step, hook);
  const tool = agent.tools.find(({ name }) => name === job.tool.name);
  if (!tool) throw new PalierError('unknown_tool', `${agentName(agent)} no longer has the tool ${job.tool.name}.`);
  return tool;
}

/** Each function gets its own copy of every value, so that none can change what was judged, approved or stored. */
export function contextOf(job: Job, signal: AbortSignal): ToolContext & { output: unknown } {
  const { task, facts, output } = job;
  return { ...copy({ task, facts: facts ?? undefined, output }), operationId: job.step.id, token: undefined, signal };
}

export function copy<Value>(value: Value): Value {
  return JSON.parse(JSON.stringify(value));
}

/** Holds a tool's answer to the limits. Its secrets are known to the log from here on, before anything is stored. */
export async function toolResult(
  job: Job,
  part: Part,
  outcome: Outcome<unknown>,
  what: string,
  schema?: z.ZodType,
): Promise<Outcome> {
  const result = await asResult(outcome, what, schema);
  const paths = pathsFor(job.tool.secrets, part);
  if (result.kind === 'answered' && paths.length > 0) rememberSecrets(secretValues(result.value, paths));
  return result;
}

/** Temporal Cloud bills each heartbeat. Two fit into the timeout, with a second to spare. */
function heartbeatEveryMs(timeoutMs: number): number {
  return Math.max(MIN_HEARTBEAT_MS, (timeoutMs - 1000) / 2);
}

export const MIN_HEARTBEAT_MS = 400;

/** The IDs that every log line about an activity carries. */
export interface LogIds {
  taskId?: string;
  step?: number | undefined;
  operationId?: string | undefined;
  notificationId?: string;
}

const idsByActivity = new WeakMap<Context, LogIds>();

/** The IDs of an activity. By default, of the one whose code is running, if any is. */
export function logIdsOf(activity: Context | undefined = asyncLocalStorage.getStore()): LogIds {
  return (activity && idsByActivity.get(activity)) ?? {};
}

/** The edge to Temporal: heartbeats while the work runs, and lets no error's text into history. */
export async function guarded<Result>(log: Logger, ids: LogIds, work: () => Promise<Result>): Promise<Result> {
  const activity = Context.current();
  idsByActivity.set(activity, ids);
  const { heartbeatTimeoutMs } = activity.info;
  const heartbeat = heartbeatTimeoutMs
    ? setInterval(() => activity.heartbeat(), heartbeatEveryMs(heartbeatTimeoutMs))
    : undefined;
  try {
    return await work();
  } catch (error) {
    if (hasName(error, 'Interrupted'))
      throw ApplicationFailure.retryable('The activity was interrupted.', 'interrupted');
    const fields = { ...ids, activity: activity.info.activityType, cause: messageOf(error) };
    log.error(fields, 'An activity failed, and will be tried again');
    throw ApplicationFailure.retryable(
      "The activity failed. The worker's log has the cause.",
      codeOf(error) ?? 'internal',
    );
  } finally {
    clearInterval(heartbeat);
  }
}

function toolFailureOf(error: unknown): ToolFailure {
  const message = messageOf(error);
  if (hasName(error, 'NothingHappened') && isObject(error)) {
    const refusal = { kind: 'refused', code: codeOf(error) ?? 'nothing_happened', message } as const;
    if (typeof error.retryAfterMs !== 'number') return refusal;
    return { ...refusal, retryAfterMs: Math.min(Math.max(0, Math.ceil(error.retryAfterMs) || 0), LIMITS.durationMs) };
  }
  if (hasName(error, 'Abstention') && isObject(error)) {
    return { kind: 'abstained', reason: AbstentionReason.catch('missing_data').parse(error.reason), message };
  }
  const cause = isObject(error) && error.cause !== undefined ? ` (${messageOf(error.cause)})` : '';
  return { kind: 'lost', code: 'tool_error', message: message + cause };
}

/** Thrown out of an activity whose worker is stopping, so that another worker does the work. It is nobody's failure. */
class Interrupted extends Error {
  override readonly name = 'Interrupted';
}

/**
 * Calls the user's code, and gives up at the deadline whether or not the code heeds its signal. Only a write is
 * `committed`: it is seen through when Temporal loses interest, since the store may still want its answer.
 */
export async function invoke<Value>(
  call: (signal: AbortSignal) => Value | PromiseLike<Value>,
  timeoutMs: number,
  { committed = false } = {},
): Promise<Outcome<Value>> {
  const activity = Context.current();
  const controller = new AbortController();
  let giveUp: (outcome: ToolFailure | Interrupted) => void = () => {};
  const givenUp = new Promise<ToolFailure | Interrupted>((resolve) => {
    giveUp = (outcome) => {
      resolve(outcome);
      controller.abort(new Error(outcome.message));
    };
  });

  const onCancel = (): void => {
    if (!committed) giveUp(new Interrupted('The activity was cancelled.'));
    else if (activity.cancellationDetails?.workerShutdown)
      giveUp({ kind: 'lost', code: 'timeout', message: 'The worker stopped.' });
  };
  const timer = setTimeout(
    () => giveUp({ kind: 'lost', code: 'timeout', message: `No answer within ${timeoutMs} ms.` }),
    timeoutMs,
  );
  activity.cancellationSignal.addEventListener('abort', onCancel);
  try {
    if (!committed && activity.cancellationSignal.aborted) throw new Interrupted('The activity was cancelled.');
    const answer = (async () => call(controller.signal))().then(
      (value) => ({ kind: 'answered', value }) as const,
      toolFailureOf,
    );
    const outcome = await Promise.race([givenUp, answer]);
    if (outcome instanceof Interrupted) throw outcome;
    return outcome;
  } finally {
    clearTimeout(timer);
    activity.cancellationSignal.removeEventListener('abort', onCancel);
  }
}

/** Work whose calls took longer than this the last time gets its own activity, under its own label. */
export const QUICK_MS = 100;
