import { hasSubscribers } from 'node:diagnostics_channel';
import type { Attributes, Context, Span, SpanOptions, Tracer } from '@opentelemetry/api';
import { context, propagation, ROOT_CONTEXT, SpanStatusCode, trace } from '@opentelemetry/api';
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

/** Gives a task whose starter was in no trace a trace of its own, which the provider's sampler decides on. */
export function beginTrace(tracer: Tracer, task: { id: string; identity: string; createdAt: number }): string | null {
  const startTime = new Date(task.createdAt);
  const span = tracer.startSpan(`start_task ${task.identity}`, {
    root: true,
    startTime,
    attributes: { 'palier.task.id': task.id },
  });
  span.end(startTime);
  return trace.isSpanContextValid(span.spanContext()) ? toTraceparent(span.spanContext()) : null;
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
  const span = tracer.startSpan(
    name,
    { startTime: new Date(from), attributes: attributes as Attributes },
    contextOf(parent),
  );
  // The API has no way to choose a span's ID. The SDK exports the one in this object.
  if (span.isRecording()) span.spanContext().spanId = idsIn(own).spanId;
  end(span, error, new Date(to));
}

/** What passes the active span on, such as `traceparent`. It is empty while tracing is off. */
export function traceFields(): Record<string, string> {
  const fields = {};
  propagation.inject(context.active(), fields);
  return fields;
}

/** The same for a request by `fetch`, unless that is instrumented: it would add a second header, and spoil both. */
export function traceHeaders(): Record<string, string> {
  return hasSubscribers('undici:request:create') ? {} : traceFields();
}
