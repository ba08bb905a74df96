import { setTimeout as sleep } from 'node:timers/promises';
import { EventSourceParserStream } from 'eventsource-parser/stream';
import { codeOf, isPalierError, messageOf, PalierError } from '../domain/errors.ts';
import { pagesOf, QUIET_MS, type TaskEvent } from '../domain/events.ts';
import { type Api, listRoutes, type NamedRoute } from '../domain/routes.ts';
import { answerIn, type Remote, send } from './remote.ts';

export interface WatchOptions {
  /** The ID of the last event that you have. Default: none, so that the events begin with the task's start. */
  after?: number | undefined;
  /** Ends the watch, which then throws the signal's reason. */
  signal?: AbortSignal | undefined;
  /** How long Palier may be out of reach before the watch throws `unavailable`. Default: five minutes. */
  retryForMs?: number | undefined;
}

export type Watch = (taskId: string, options?: WatchOptions) => AsyncGenerator<TaskEvent, void>;

/** One connection. It gives null whenever it has heard from Palier, and returns whether the task is over. */
type Connect = (after: number) => AsyncGenerator<TaskEvent | null, boolean>;

const PAUSE_MS = { first: 50, longest: 2000 };

/** A first connection that fails is not tried again, since the address is more likely wrong than the server away. */
async function* resuming(
  connect: Connect,
  { after = 0, signal, retryForMs = 300_000 }: WatchOptions,
): AsyncGenerator<TaskEvent, void> {
  let hasHeard = false;
  let giveUpAt: number | undefined;
  for (let pauseMs = PAUSE_MS.first; ; pauseMs = Math.min(2 * pauseMs, PAUSE_MS.longest)) {
    signal?.throwIfAborted();
    const connection = connect(after);
    try {
      for (;;) {
        const { done, value } = await connection.next();
        signal?.throwIfAborted();
        if (done && value) return;
        if (done) break;
        [hasHeard, giveUpAt] = [true, undefined];
        if (!value) continue;
        [after, pauseMs] = [value.id, PAUSE_MS.first];
        yield value;
      }
    } catch (error) {
      signal?.throwIfAborted();
      giveUpAt ??= Date.now() + retryForMs;
      if (codeOf(error) !== 'unavailable' || !hasHeard || Date.now() >= giveUpAt) throw error;
    } finally {
      await connection.return(false);
    }
    await sleep(pauseMs);
  }
}

const ROUTE = listRoutes().find(({ verb }) => verb === 'events') as NamedRoute;

async function* stream(remote: Remote, taskId: string, after: number, signal?: AbortSignal): ReturnType<Connect> {
  const closing = new AbortController();
  const close = (): void => closing.abort(new Error('nothing was heard for too long'));
  const silence = setTimeout(close, 3 * QUIET_MS);
  signal?.addEventListener('abort', close);
  try {
    const headers = { accept: 'text/event-stream', 'last-event-id': String(after) };
    const response = await send(remote, ROUTE, taskId, {}, { headers, signal: closing.signal });
    if (response.status === 204) return true;
    if (!response.ok || !response.body || !response.headers.get('content-type')?.startsWith(headers.accept)) {
      await answerIn(remote, response);
      throw new Error('the answer is no stream');
    }
    yield null;
    const parser = new EventSourceParserStream({ onComment: () => silence.refresh() });
    for await (const { data } of response.body.pipeThrough(new TextDecoderStream()).pipeThrough(parser)) {
      silence.refresh();
      yield JSON.parse(data) as TaskEvent;
    }
    return false;
  } catch (error) {
    throw isPalierError(error)
      ? error
      : new PalierError('unavailable', `The stream of events broke: ${messageOf(error)}.`);
  } finally {
    clearTimeout(silence);
    signal?.removeEventListener('abort', close);
    close();
  }
}

export function watchRemote(remote: Remote): Watch {
  return (taskId, options = {}) => resuming((after) => stream(remote, taskId, after, options.signal), options);
}

/** For a client on the store. `apiWith` gives an API whose waits end with the signal. */
export function watchStore(apiWith: (signal: AbortSignal | undefined) => Api): Watch {
  return (taskId, options = {}) => {
    const { tasks } = apiWith(options.signal);
    return resuming(async function* (after) {
      for await (const { items } of pagesOf((request) => tasks.events(taskId, request), after)) yield* [null, ...items];
      return true;
    }, options);
  };
}
