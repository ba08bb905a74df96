import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf } from './errors.ts';
import type { OutsideCall } from './outside.ts';
import type { Api } from './routes.ts';

// Waits for an outside agent's call on the agent's behalf, for longer than one request lasts, so that its model need not.

export type Outside = Api['outside'];

const REQUEST_MS = 25_000;
const PAUSE_MS = 250;
/** Enough for a deploy or a failover. */
const LONGEST_OUTAGE_MS = 5 * 60_000;

/** Repeats a request that may be repeated, while Palier cannot answer it. */
export async function throughOutage<Answer>(request: () => Promise<Answer>, signal?: AbortSignal): Promise<Answer> {
  const giveUpAt = Date.now() + LONGEST_OUTAGE_MS;
  for (let pauseMs = PAUSE_MS; ; pauseMs = Math.min(2 * pauseMs, 5000)) {
    try {
      return await request();
    } catch (error) {
      if (codeOf(error) !== 'unavailable' || Date.now() > giveUpAt || signal?.aborted) throw error;
      await sleep(pauseMs);
    }
  }
}

export interface Waiting {
  signal?: AbortSignal | undefined;
  /** Stops once the call waits for a person. */
  untilPerson?: boolean;
  /** How much longer it may wait. Default: for as long as the call is pending. */
  leftMs?(): number;
}

/** Gives the call as it last stood, which is still pending if `signal` or the time has ended the wait. */
export async function awaitCall(outside: Outside, first: OutsideCall, waiting: Waiting): Promise<OutsideCall> {
  // A signal of its own, since many calls may share the caller's, and Node warns of too many listeners.
  const signal = waiting.signal && AbortSignal.any([waiting.signal]);
  const { untilPerson = false, leftMs = () => Infinity } = waiting;
  const isEnough = ({ pending, waitsFor }: OutsideCall): boolean =>
    !pending || (untilPerson && waitsFor === 'person') || signal?.aborted === true || leftMs() <= 0;
  let wake = (): void => {};
  const onAbort = (): void => wake();
  signal?.addEventListener('abort', onAbort);
  try {
    let call = first;
    while (!isEnough(call)) {
      const timeoutMs = Math.ceil(Math.max(0, Math.min(REQUEST_MS, leftMs())));
      const status = () => outside.status(call.operationId, { waitMs: untilPerson ? 0 : timeoutMs, timeoutMs });
      call = await new Promise((resolve, reject) => {
        wake = () => resolve(call);
        throughOutage(status, signal).then(resolve, reject);
      });
      // A server that is shutting down answers at once.
      if (!isEnough(call)) await sleep(PAUSE_MS);
    }
    return first.resent ? { ...call, resent: true } : call;
  } finally {
    signal?.removeEventListener('abort', onAbort);
  }
}
