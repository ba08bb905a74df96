import { type TracerProvider, trace } from '@opentelemetry/api';
import { PalierError } from '../../domain/errors.ts';

export type Provider = TracerProvider & { forceFlush?(): Promise<void> };

let own: Provider | undefined;

/** Whether Palier made it, and so knows that it has one exporter. */
export function isOwn(provider: Provider): boolean {
  return provider === own;
}

function registered(): Provider | undefined {
  const global: Provider & { getDelegate?(): Provider } = trace.getTracerProvider();
  const provider = global.getDelegate?.() ?? global;
  return provider.constructor.name === 'NoopTracerProvider' ? undefined : provider;
}

const EXPORTERS = {
  'http/protobuf': () => import('@opentelemetry/exporter-trace-otlp-proto'),
  'http/json': () => import('@opentelemetry/exporter-trace-otlp-http'),
  grpc: () => import('@opentelemetry/exporter-trace-otlp-grpc'),
};

function setting(...names: string[]): string | undefined {
  return names.map((name) => process.env[name]?.trim().toLowerCase()).find(Boolean);
}

function isAskedFor(): boolean {
  if (setting('OTEL_SDK_DISABLED') === 'true') return false;
  const exporters = setting('OTEL_TRACES_EXPORTER')?.split(/\s*,\s*/);
  return (
    exporters?.includes('otlp') ??
    setting('OTEL_EXPORTER_OTLP_TRACES_ENDPOINT', 'OTEL_EXPORTER_OTLP_ENDPOINT') !== undefined
  );
}

/** The program's own provider, or else one of Palier's if the `OTEL_` settings ask for it. Without either, tracing is off. */
export async function findProvider(): Promise<Provider | undefined> {
  if (registered() || !isAskedFor()) return registered();
  const protocol = setting('OTEL_EXPORTER_OTLP_TRACES_PROTOCOL', 'OTEL_EXPORTER_OTLP_PROTOCOL') ?? 'http/protobuf';
  if (!Object.hasOwn(EXPORTERS, protocol)) {
    const known = Object.keys(EXPORTERS).join(', ');
    throw new PalierError(
      'invalid_config',
      `OTEL_EXPORTER_OTLP_PROTOCOL must be one of ${known}, not ${JSON.stringify(protocol)}.`,
    );
  }
  const { OTLPTraceExporter } = await EXPORTERS[protocol as keyof typeof EXPORTERS]();
  const { BatchSpanProcessor, NodeTracerProvider } = await import('@opentelemetry/sdk-trace-node');
  const { defaultResource, detectResources, envDetector, resourceFromAttributes } = await import(
    '@opentelemetry/resources'
  );
  const resource = defaultResource()
    .merge(resourceFromAttributes({ 'service.name': 'palier' }))
    .merge(detectResources({ detectors: [envDetector] }));
  // Another worker of this process may have got there first.
  if (registered()) return registered();
  const provider = new NodeTracerProvider({
    resource,
    spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
  });
  provider.register();
  own = provider;
  return own;
}
