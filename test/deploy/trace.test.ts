import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { context, propagation, trace } from '@opentelemetry/api';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { BatchSpanProcessor, NodeTracerProvider } from '@opentelemetry/sdk-trace-node';
import { freePort } from '../../devtools/stack/processes.ts';
import { findTemporalCli } from '../../devtools/stack/temporal.ts';
import { createClient } from '../../index.ts';
import { BIN, background, palier, ROOT, run } from '../cli/palier.ts';
import { freshDatabase, SECRET_KEY } from '../support/databases.ts';
import { until } from '../support/until.ts';

// Real processes, Temporal's own command line, and nothing but the standard settings.

const API_KEY = 'the-first-admin-key-of-this-test-0123456789';
const spans = [];
const closers = [];
afterAll(async () => {
  for (const close of closers.reverse()) await close();
});

async function serve(handler) {
  const server = createServer(handler);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  closers.push(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

test('a vote by signal runs a call with no server, and its trace is whole across a killed worker', async () => {
  let [exported, requests] = ['', 0];
  const collector = await serve(async (request, response) => {
    const body = await text(request);
    // Down until the task has ended.
    if (requests < 2) return void response.writeHead(500).end();
    exported += body;
    spans.push(
      ...JSON.parse(body).resourceSpans.flatMap(({ scopeSpans }) => scopeSpans.flatMap((scope) => scope.spans)),
    );
    response.end('{}');
  });
  const provider = new NodeTracerProvider({
    spanProcessors: [
      new BatchSpanProcessor(new OTLPTraceExporter({ url: `${collector}/v1/traces` }), {
        scheduledDelayMillis: 600_000,
      }),
    ],
  });
  provider.register();
  const tracer = trace.getTracer('test');

  const target = await serve(async (request, response) => {
    tracer.startSpan('POST /refunds', {}, propagation.extract(context.active(), request.headers)).end();
    if (++requests === 1) await Promise.all([worker.kill(), worker.exited]);
    response.setHeader('content-type', 'application/json').end('{}');
  });
  const database = await freshDatabase('postgres');
  closers.push(database.remove);
  const address = process.env.TEST_TEMPORAL_ADDRESS;
  const env = { PALIER_DATABASE_URL: database.url, PALIER_SECRET_KEY: SECRET_KEY, TEMPORAL_ADDRESS: address };
  const startWorker = () =>
    background(
      process.execPath,
      [BIN, 'worker', '--config', join(ROOT, 'test/deploy/traced.config.js')],
      /The worker is ready/,
      {
        env: {
          ...env,
          TARGET_URL: target,
          OTEL_EXPORTER_OTLP_ENDPOINT: collector,
          OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json',
        },
      },
    );
  const port = await freePort();
  const server = await background(process.execPath, [BIN, 'serve', '--port', String(port)], /Palier is listening/, {
    env: { ...env, PALIER_API_KEY: API_KEY },
  });
  const worker = await startWorker();

  const url = `http://127.0.0.1:${port}`;
  const admin = await createClient({ url, apiKey: API_KEY });
  await admin.grants.add({ agent: 'clerk', category: 'refund', tier: 'approval', override: 'For a test' });
  const { key } = await admin.keys.create({ subject: 'treasurer', roles: ['approver'] });
  const id = `traced-${Date.now()}`;
  const request = { id, agent: 'clerk', objective: 'Refund hidden-words', input: { note: 'hidden-words' } };
  await tracer.startActiveSpan('caller', (span) => admin.tasks.start(request).finally(() => span.end()));
  const approval = await until(async () => (await admin.approvals.list({ taskId: id })).items[0]);
  await server.stop();

  const cli = await findTemporalCli();
  const temporal = (...args) => run(cli, ['workflow', ...args, '--address', address]);
  const query = "PalierAgent = 'clerk' AND PalierStatus = 'awaiting_approval' AND ExecutionStatus = 'Running'";
  await until(async () => (await temporal('list', '--query', query)).stdout.includes(id));
  const sign = async (by) =>
    (await palier(['approval', 'sign', approval.id, '--digest', approval.digest, '--key', by, '--json'])).stdout;
  const [own, vote] = [await sign(API_KEY), await sign(key)];
  for (const input of [own, vote, vote])
    expect(await temporal('signal', '--workflow-id', id, '--name', 'approval', '--input', input)).toMatchObject({
      code: 0,
    });
  await until(() => requests === 1);
  await worker.exited;
  const successor = await startWorker();

  await until(() => spans.some(({ name }) => name === 'invoke_agent clerk'));
  await Promise.all([successor.stop(), provider.forceFlush()]);
  const byId = new Map(spans.map((span) => [span.spanId, span]));
  const pathOf = ({ name, parentSpanId }) => (parentSpanId ? `${pathOf(byId.get(parentSpanId))} > ${name}` : name);
  const path = 'caller > invoke_agent clerk > execute_tool refund > attempt refund > POST /refunds';
  expect([...byId.values()].map(pathOf).filter((each) => each.endsWith('/refunds'))).toEqual([path, path]);
  expect([new Set(spans.map(({ traceId }) => traceId)).size, exported.includes('hidden-words')]).toEqual([1, false]);

  const store = await createClient({ databaseUrl: database.url, secretKey: SECRET_KEY, temporal: { address } });
  closers.push(store.close);
  const signals = (await store.journal.show({ taskId: id })).items.filter(({ type }) => type.startsWith('signal.'));
  expect(signals.map(({ type, data }) => data.reason ?? type)).toEqual(['self_approval', 'signal.counted', 'repeated']);
});
