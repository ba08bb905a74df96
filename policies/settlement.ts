import type { Settlement } from '../domain/manifest.ts';

/** An operation whose outcome is unknown. */
export interface UnknownOutcome {
  settlement: Settlement;
  timeoutMs: number;
  /** When the oldest attempt in doubt was claimed. */
  since: number;
  /** The deadline of the newest attempt. */
  deadlineAt: number;
}

/** What the tool's `lookup` said. `startedAt` counts, since a slow answer may describe any moment after it. */
export type Look = { saw: 'found' | 'failed' | 'no_lookup' } | { saw: 'not_found'; startedAt: number };

export type Remedy = { remedy: 'record' | 'resend' | 'did_not_happen' | 'none' } | { remedy: 'look_again'; at: number };

/** The last moment at which a request with this deadline can take effect, as far as its tool has said. */
export function landsBy({ settleMs = 0 }: Settlement, deadlineAt: number): number {
  return deadlineAt + settleMs;
}

/** Whether a request sent now lands, however slow it is, while the target remembers the first one. */
export function withinWindow({ settlement, timeoutMs, since }: UnknownOutcome, now: number): boolean {
  const windowMs = settlement.idempotentWindowMs;
  return windowMs !== undefined && landsBy(settlement, now + timeoutMs) < since + windowMs;
}

/** The table of unknown outcomes: the first row that applies decides. */
export function remedyFor(doubt: UnknownOutcome, look: Look, mayResend: boolean, now: number): Remedy {
  if (look.saw === 'found') return { remedy: 'record' };
  if (mayResend && withinWindow(doubt, now)) return { remedy: 'resend' };
  if (look.saw === 'not_found' && doubt.settlement.settleMs !== undefined) {
    const settledAt = landsBy(doubt.settlement, doubt.deadlineAt);
    return look.startedAt >= settledAt ? { remedy: 'did_not_happen' } : { remedy: 'look_again', at: settledAt };
  }
  return { remedy: 'none' };
}

/** What two releases of a tool both declare. In a rolling deploy one may send, and the other settle. */
export function commonGround(a: Settlement, b: Settlement): Settlement {
  const both = (x: number | undefined, y: number | undefined, pick: typeof Math.min): number | undefined =>
    x === undefined || y === undefined ? undefined : pick(x, y);
  return {
    lookup: a.lookup && b.lookup,
    settleMs: both(a.settleMs, b.settleMs, Math.max),
    idempotentWindowMs: both(a.idempotentWindowMs, b.idempotentWindowMs, Math.min),
  };
}
