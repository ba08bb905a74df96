import { setTimeout as sleep, setImmediate as yieldToOthers } from 'node:timers/promises';
import { messageOf } from '../domain/errors.ts';
import type { EndedSpan } from '../domain/traces.ts';
import { VERSION } from '../domain/version.ts';
import { findProvider, isOwn } from '../integrations/otel/provider.ts';
import { emit, type Tracer } from '../integrations/otel/spans.ts';
import type { Services } from '../ledger/outbox/outbox.ts';
import { beginExport, exportSpans } from '../ledger/traces/export.ts';
import { repeat, underLease } from './background.ts';

const EXPORT_EVERY_MS = 1000;
/** A stopping worker waits no longer for the collector. What the journal tells of is left to another worker. */
const LAST_EXPORT_MS = 3000;

export interface Tracing {
  tracer: Tracer;
  stop(): Promise<void>;
}

/** If tracing is asked for, this worker takes turns with others to export the spans that the journal tells of. */
export async function startTracing({ ledger, log }: Pick<Services, 'ledger' | 'log'>): Promise<Tracing | undefined> {
  const provider = await findProvider();
  if (!provider) return undefined;
  const tracer = provider.getTracer('palier', VERSION);
  await beginExport(ledger);

  let isFailing = false;
  const fail = (error: unknown): undefined => {
    // The SDK rejects with the errors of all its processors.
    const cause = [error].flat().map(messageOf).join('; ');
    if (!isFailing) log.warn({ cause }, 'Spans could not be exported');
    isFailing = true;
  };
  const send = async (spans: EndedSpan[]): Promise<void> => {
    for (const span of spans) emit(tracer, span);
    try {
      await provider.forceFlush?.();
      isFailing = false;
    } catch (error) {
      // Another provider may have several exporters, and those that work would get every span again and again.
      if (isOwn(provider)) throw error;
      fail(error);
    }
  };
  const exportAll = async (): Promise<void> => {
    // A failure is caught here, so that the lease is given back and another worker can try.
    while (await exportSpans(ledger, send).catch(fail)) await yieldToOthers();
  };
  const round = (): Promise<void> => underLease(ledger, 'traces', 0, exportAll).catch(fail);
  const stopRounds = repeat(EXPORT_EVERY_MS, round);
  return {
    tracer,
    async stop() {
      const last = stopRounds()
        .then(round)
        .then(() => send([]))
        .catch(fail);
      await Promise.race([last, sleep(LAST_EXPORT_MS, undefined, { ref: false })]);
    },
  };
}
