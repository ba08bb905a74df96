import { Context } from '@temporalio/activity';
import { codeOf, hasName, messageOf } from '../domain/errors.ts';
import { isObject } from '../domain/json.ts';
import type { Mishap, Outcome } from '../domain/outcome.ts';
import { AbstentionReason } from '../domain/words.ts';

function mishapOf(error: unknown): Mishap {
  const message = messageOf(error);
  if (hasName(error, 'NothingHappened')) return { kind: 'refused', code: codeOf(error) ?? 'nothing_happened', message };
  if (hasName(error, 'Abstention') && isObject(error)) {
    return { kind: 'abstained', reason: AbstentionReason.catch('missing_data').parse(error.reason), message };
  }
  const cause = isObject(error) && error.cause !== undefined ? ` (${messageOf(error.cause)})` : '';
  return { kind: 'lost', code: 'tool_error', message: message + cause };
}

/** Thrown out of an activity whose worker is stopping, so that another worker does the work. It is nobody's failure. */
export class Interrupted extends Error {
  override readonly name = 'Interrupted';
}

const msInCalls = new WeakMap<Context, number>();

/** How long the current activity has spent in the user's code. */
export function timeInCalls(): number {
  return msInCalls.get(Context.current()) ?? 0;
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
  const startedAt = performance.now();
  const controller = new AbortController();
  let giveUp: (outcome: Mishap | Interrupted) => void = () => {};
  const givenUp = new Promise<Mishap | Interrupted>((resolve) => {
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
      mishapOf,
    );
    const outcome = await Promise.race([givenUp, answer]);
    if (outcome instanceof Interrupted) throw outcome;
    return outcome;
  } finally {
    msInCalls.set(activity, (msInCalls.get(activity) ?? 0) + performance.now() - startedAt);
    clearTimeout(timer);
    activity.cancellationSignal.removeEventListener('abort', onCancel);
  }
}
