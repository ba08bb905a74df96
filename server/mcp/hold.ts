import { setTimeout as sleep } from 'node:timers/promises';
import { SdkErrorCode, type ServerContext } from '@modelcontextprotocol/server';
import { codeOf } from '../../domain/errors.ts';
import type { MakeCall, McpSettings, OutsideCall } from '../../domain/outside.ts';
import { awaitCall, type Outside } from '../../domain/outside-wait.ts';

// A held call stays open until it has ended, so that waiting costs its client's model no turn.

const PROGRESS_MS = 1000;
/** A request is not cut short, since its answer says what to withdraw. So this is how long a cancellation can wait. */
const FIRST_WAIT_MS = 500;

/** What the transport knows and the SDK does not. */
export interface Line {
  /** Is told of each call that is held, and gives what is to be done when that is over. */
  onHold?(requestId: string | number, held: Promise<unknown>, cancelled: AbortController): () => void;
  isClosing?(): boolean;
}

export function holdMsOf({ mcpReq }: ServerContext, asked: McpSettings & Pick<MakeCall, 'idempotencyKey'>): number {
  if (asked.holdMs !== undefined) return asked.holdMs;
  if (mcpReq._meta?.progressToken === undefined || (asked.waitMs ?? asked.timeoutMs) !== undefined) return 0;
  // Progress need not put off a client's timeout, so one that names no session keeps the early answer that it may rely on.
  return (asked.session ?? asked.idempotencyKey) === undefined ? 0 : Infinity;
}

/** Sends a call, which without a queue has to be sent again until its turn has come. */
async function send(outside: Outside, call: MakeCall, mayWait: () => boolean): Promise<OutsideCall> {
  while (true) {
    try {
      return await outside.call({ ...call, waitMs: 0, timeoutMs: FIRST_WAIT_MS });
    } catch (error) {
      if (codeOf(error) !== 'task_busy') throw error;
      await sleep(FIRST_WAIT_MS);
      if (!mayWait()) throw error;
    }
  }
}

/** Makes a call, or follows an earlier one by its operation ID, and holds it. */
export async function hold(
  outside: Outside,
  asked: MakeCall | string,
  holdMs: number,
  { mcpReq }: ServerContext,
  line: Line,
): Promise<OutsideCall> {
  const giveUpAt = Date.now() + holdMs;
  const leftMs = (): number => (line.isClosing?.() ? 0 : giveUpAt - Date.now());
  const progressToken = mcpReq._meta?.progressToken;
  let progress = 0;
  const report = (): void => {
    if (progressToken === undefined) return;
    const params = { progressToken, progress: ++progress, message: 'Palier is holding this call until it has ended.' };
    // A client that has gone is noticed by the signal.
    mcpReq.notify({ method: 'notifications/progress', params }).catch(() => {});
  };

  async function follow(signal: AbortSignal): Promise<OutsideCall> {
    if (typeof asked === 'string')
      return awaitCall(outside, await outside.status(asked, { waitMs: 0, timeoutMs: 0 }), { signal, leftMs });
    const first = await send(outside, asked, () => leftMs() > 0 && !signal.aborted);
    const call = await awaitCall(outside, first, { signal, leftMs });
    // With a key, a client that has lost its connection means to come back. Without one, a resend may be another's call.
    const isKept = asked.idempotencyKey ? codeOf(signal.reason) === SdkErrorCode.ConnectionClosed : first.resent;
    return call.pending && signal.aborted && !isKept && !line.isClosing?.() ? outside.withdraw(call.operationId) : call;
  }

  const cancelled = new AbortController();
  const held = follow(AbortSignal.any([mcpReq.signal, cancelled.signal]));
  const timer = setInterval(report, PROGRESS_MS);
  const release = line.onHold?.(mcpReq.id, held, cancelled);
  try {
    return await held;
  } finally {
    clearInterval(timer);
    release?.();
  }
}
