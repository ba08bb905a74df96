import type { Json } from './json.ts';
import { plainDigest } from './keyring.ts';

// A task outlives the processes that work on it, so none of them can hold its spans open. Instead the ID of each span
// follows from the task, which lets a worker put work under a span that another will export once it has ended.

export interface SpanIds {
  traceId: string;
  spanId: string;
  traceFlags: number;
}

/** The task's own span if empty. */
export interface SpanKey {
  step?: number;
  /** Which of the step's spans, if not its own. */
  part?: string | undefined;
}

export interface EndedSpan {
  name: string;
  /** Its own IDs and its parent's, each as a `traceparent`. */
  own: string;
  parent: string;
  from: number;
  to: number;
  /** The code of what went wrong. */
  error: string | undefined;
  attributes: Record<string, Json | undefined>;
}

const TRACEPARENT = /^(?!ff)[\da-f]{2}-((?!0{32})[\da-f]{32}-(?!0{16})[\da-f]{16}-[\da-f]{2})(-|$)/;

/** A header that is not W3C's is ignored, as W3C demands. Of several, the last is the innermost span. */
export function traceparentIn(header: string | undefined): string | undefined {
  const ids = TRACEPARENT.exec(header?.split(',').at(-1)?.trim() ?? '')?.[1];
  return ids && `00-${ids}`;
}

export function toTraceparent({ traceId, spanId, traceFlags }: SpanIds): string {
  return `00-${traceId}-${spanId}-${traceFlags.toString(16).padStart(2, '0')}`;
}

export function idsIn(traceparent: string): SpanIds {
  const [, traceId = '', spanId = '', flags = ''] = traceparent.split('-');
  return { traceId, spanId, traceFlags: Number.parseInt(flags, 16) };
}

export function attemptPart(isUndo: boolean, attempt: unknown): string {
  return `${isUndo ? 'undo ' : ''}attempt ${attempt}`;
}

/** One of a task's spans, as a `traceparent`. Null if the task is in no trace. */
export function spanOf(task: { id: string; traceparent: string | null }, key: SpanKey): string | null {
  if (task.traceparent === null) return null;
  return toTraceparent({
    ...idsIn(task.traceparent),
    spanId: plainDigest([task.traceparent, task.id, key]).slice(0, 16),
  });
}
