import type { Attributes, Context, Span, SpanOptions, Tracer } from '@opentelemetry/api';
import { context, INVALID_SPANID, propagation, ROOT_CONTEXT, SpanStatusCode, trace } from '@opentelemetry/api';
import { type EndedSpan, idsIn, toTraceparent } from '../../domain/traces.ts';

export type { Tracer };

/** It holds the span alone, so that nobody's baggage reaches a target. */
function contextOf(traceparent: string): Context {
  return trace.setSpanContext(ROOT_CONTEXT, { ...idsIn(traceparent), isRemote: true });
}

function end(span: Span, error: string | undefined, at?: Date): void {
  if (error !== undefined) span.setAttribute('error.type', error).setStatus({ code: SpanStatusCode.ERROR });
  span.end(at);
}

/** Gives a task whose starter was in no trace a trace of its own. The span only asks the sampler, and is never ended. */
export function beginTrace(tracer: Tracer, task: { identity: string }): string | null {
  const ids = tracer.startSpan(`invoke_agent ${task.identity}`, { root: true }).spanContext();
  return trace.isSpanContextValid(ids) ? toTraceparent({ ...ids, spanId: INVALID_SPANID }) : null;
}

/** Runs code so that its own spans, and the requests that it makes, go under the given span. */
export function under<Result>(traceparent: string | null | undefined, work: () => Result): Result {
  return traceparent ? context.with(contextOf(traceparent), work) : work();
}

export interface LiveSpan<Result> extends SpanOptions {
  name: string;
  /** An error is told by its code alone, since its text may hold anything. */
  describe(result: Result): { error?: string | undefined; attributes?: Attributes };
}

/** A span around work of this process. */
export function traced<Result>(
  tracer: Tracer | undefined,
  { name, describe, ...options }: LiveSpan<Result>,
  work: () => Promise<Result>,
): Promise<Result> {
  if (!tracer) return work();
  return tracer.startActiveSpan(name, options, async (span) => {
    let error: string | undefined = 'interrupted';
    try {
      const result = await work();
      const described = describe(result);
      span.setAttributes(described.attributes ?? {});
      error = described.error;
      return result;
    } finally {
      end(span, error);
    }
  });
}

export function emit(tracer: Tracer, { name, own, parent, from, to, error, attributes }: EndedSpan): void {
  // The API can choose neither a span's ID nor a root's trace. So a root starts under itself, and both are then set in
  // the fields that the SDK exports.
  const isRoot = idsIn(parent).spanId === INVALID_SPANID;
  const span = tracer.startSpan(
    name,
    { startTime: new Date(from), attributes: attributes as Attributes },
    contextOf(isRoot ? own : parent),
  );
  if (!span.isRecording()) return;
  span.spanContext().spanId = idsIn(own).spanId;
  if (isRoot) Object.assign(span, { parentSpanContext: undefined, parentSpanId: undefined });
  end(span, error, new Date(to));
}

/** What passes the active span on, such as `traceparent`. It is empty while tracing is off. */
export function traceFields(): Record<string, string> {
  const fields = {};
  propagation.inject(context.active(), fields);
  return fields;
}
