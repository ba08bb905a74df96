import { request } from 'node:http';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { Client as ClientV1 } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport as TransportV1 } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { LIMITS } from '../../domain/limits.ts';
import { parseHosts, requireKnownSite } from '../../server/mcp/endpoint.ts';
import { listen } from '../../server/server.ts';
import { BIN, palier } from '../cli/palier.ts';
import { isAlive } from '../stack/process-table.ts';
import { scratch } from '../stack/scratch.ts';
import { statuses, taskHandle, useRig } from '../support/rig.ts';
import { until } from '../support/until.ts';
import { blocksOf, importBlock } from './guide.ts';

const GUIDE = 'mcp-server.md';
const [configCode, clientCode] = blocksOf(GUIDE, 'js');
const folder = scratch();
const { default: config } = await importBlock(configCode, folder);
const rig = useRig(undefined, { agents: () => config.agents, policy: blocksOf(GUIDE, 'yaml')[0] });

let server;
let guideKey;
beforeAll(async () => {
  server = await listen(rig.service, { host: '127.0.0.1', port: 0 });
  const env = { PALIER_URL: server.url, PALIER_API_KEY: (await rig.person('boss', ['admin'])).key };
  const commands = blocksOf(GUIDE, 'sh')[0].trim().split('\n');
  const words = (line) => line.match(/"[^"]*"|\S+/g).map((word) => word.replaceAll('"', ''));
  const results = await Promise.all(commands.map((line) => palier(words(line).slice(1), { env })));
  expect(results).toMatchObject(commands.map(() => ({ code: 0, stderr: '' })));
  [guideKey] = /plr_\S+/.exec(results[1].stdout);
});
afterAll(() => server.close());

const newKey = async () => (await rig.admin.outside.key({ agent: 'assistant', subject: 'runner' })).key;
const INFO = { name: 'test', version: '1' };
const ORDER = { orderId: '1001' };
const overHttp = (Transport, key, query = '?waitMs=0') =>
  new Transport(new URL(`/mcp${query}`, server.url), { requestInit: { headers: { authorization: `Bearer ${key}` } } });

function bridge(key, flags = ['--wait-ms', '0']) {
  const { args, env } = JSON.parse(blocksOf(GUIDE, 'json')[0]).mcpServers.palier;
  expect(Object.keys(env)).toEqual(['PALIER_URL', 'PALIER_API_KEY']);
  return new StdioClientTransport({
    command: process.execPath,
    args: [BIN, args[args.indexOf('palier') + 1], ...flags],
    env: { PALIER_URL: server.url, PALIER_API_KEY: key },
  });
}

const eager = { capabilities: { elicitation: { form: {} } } };
const WAYS = {
  'v2 over HTTP, protocol 2026': (key) => [
    new Client(INFO, { ...eager, versionNegotiation: { mode: { pin: '2026-07-28' } } }),
    overHttp(StreamableHTTPClientTransport, key),
  ],
  'v2 over HTTP, protocol 2025': (key) => [new Client(INFO, eager), overHttp(StreamableHTTPClientTransport, key)],
  'v1 over HTTP': (key) => [new ClientV1(INFO, eager), overHttp(TransportV1, key)],
  'v2 through the stdio bridge': (key) => [new Client(INFO, eager), bridge(key)],
};

const approvalOf = async (starter) => {
  const { id } = await until(async () => (await rig.admin.tasks.list({ startedBy: starter })).items[0]);
  return taskHandle(rig, id, {}).approval();
};

// Not concurrent, since Jest refuses an import between concurrent tests.
test("the guide's client gets its refund", async () => {
  Object.assign(process.env, { PALIER_URL: server.url, PALIER_API_KEY: guideKey });
  const approving = approvalOf('support-engineer').then((approval) => rig.approve(approval));
  expect((await importBlock(clientCode, folder)).default).toBe('verified');
  await approving;
});

test.concurrent.each(Object.keys(WAYS))('%s: list, read, denial, pending approval, result', async (way) => {
  const key = await newKey();
  const asked = [];
  const connect = async () => {
    const [client, transport] = WAYS[way](key);
    client.fallbackRequestHandler = async ({ method }) => asked.push(method) && { action: 'accept', content: {} };
    await client.connect(transport);
    // Once they have listed the tools, the clients hold every result to its output schema.
    const { tools } = await client.listTools();
    return { client, transport, tools, call: (name, input) => client.callTool({ name, arguments: input }) };
  };

  const first = await connect();
  expect(first.tools).toMatchObject([
    { name: 'get_order', inputSchema: { required: ['orderId'] }, annotations: { readOnlyHint: true } },
    { name: 'refund_order', outputSchema: { type: 'object' }, annotations: { readOnlyHint: false } },
    { name: 'palier_status' },
  ]);
  const read = await first.call('get_order', ORDER);
  expect(read).toMatchObject({ isError: false, structuredContent: { status: 'read', output: { totalCents: 4200 } } });
  expect(JSON.parse(read.content[0].text)).toEqual(read.structuredContent);
  expect(await first.call('get_order', { orderId: '1002' })).toMatchObject({
    isError: true,
    structuredContent: { status: 'denied', pending: false },
  });

  const pending = await first.call('refund_order', ORDER);
  const { operationId, taskId, message } = pending.structuredContent;
  expect(pending).toMatchObject({ isError: false, structuredContent: { status: 'awaiting_approval', pending: true } });
  expect(message).toMatch(/Nothing has run yet.*palier_status/);
  const busy = await first.call('get_order', ORDER);
  expect([busy.isError, JSON.parse(busy.content[0].text).error.code]).toEqual([true, 'task_busy']);
  const { pid } = first.transport;
  await first.client.close();
  if (pid) expect(isAlive(pid)).toBe(false);

  const second = await connect();
  expect((await second.call('refund_order', ORDER)).structuredContent).toMatchObject({ operationId, resent: true });
  const task = taskHandle(rig, taskId, {});
  const result = second.call('palier_status', { operationId, waitMs: 50_000 });
  await rig.approve(await task.approval());
  const done = {
    isError: false,
    structuredContent: { operationId, status: 'verified', output: { status: 'refunded' } },
  };
  expect(await result).toMatchObject(done);
  expect(await second.call('refund_order', ORDER)).toMatchObject(done);
  for (const input of [{}, { operationId: 'op_none' }])
    expect((await second.call('palier_status', input)).isError).toBe(true);
  await second.client.close();

  expect(statuses(await task.show())).toEqual(['read', 'denied', 'verified']);
  expect(await task.journal('attempt.claimed')).toHaveLength(1);
  expect(asked).toEqual([]);
});

test.concurrent('a call that is approved while it waits gives its result at once', async () => {
  const { key } = await rig.admin.outside.key({ agent: 'assistant', subject: 'patient' });
  const client = new Client(INFO);
  await client.connect(overHttp(StreamableHTTPClientTransport, key, '?waitMs=50000'));
  const answer = client.callTool({ name: 'refund_order', arguments: ORDER });
  await rig.approve(await approvalOf('patient'));
  expect((await answer).structuredContent.status).toBe('verified');
  await client.close();
});

test.concurrent('the bridge says why it cannot serve a key', async () => {
  const { code, stdout, stderr } = await palier(['mcp', '--url', server.url, '--key', rig.approver.key]);
  expect({ code, stdout }).toEqual({ code: 1, stdout: '' });
  expect(stderr).toMatch(/forbidden.*role agent/);
});

describe('the endpoint', () => {
  const call = (input) =>
    JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: 'get_order', arguments: input } });
  const usual = { 'content-type': 'application/json', accept: 'application/json, text/event-stream' };

  test.each([
    ['a page on loopback', 200, { headers: { origin: 'http://localhost:3000' } }],
    ["another site's page", 403, { headers: { origin: 'https://elsewhere.example' } }],
    ['a page with no origin', 403, { headers: { origin: 'null' } }],
    ['a name that was pointed at loopback', 403, { headers: { host: '127.0.0.1.elsewhere.example' } }],
    ['no key', 401, { headers: { authorization: '' } }],
    ['a GET', 405, { method: 'GET', body: '' }],
    ['a form', 415, { headers: { 'content-type': 'text/plain' } }],
    ['a misspelt setting', 400, { query: '?wait=1' }],
    ['malformed JSON', 400, { body: '{' }],
    ['what is not JSON-RPC', 400, { body: '{"call":"get_order"}' }],
    ['a NUL', 400, { body: call({ orderId: '\0' }) }],
    ['an oversized body', 413, { body: call({ orderId: 'x'.repeat(LIMITS.valueBytes) }) }],
  ])('answers %s with %i', async (_what, status, { method = 'POST', query = '', headers, body = call(ORDER) }) => {
    const { id, key } = await rig.admin.outside.key({ agent: 'assistant', subject: 'runner' });
    const options = { method, headers: { ...usual, authorization: `Bearer ${key}`, ...headers } };
    const seen = await new Promise((resolve, reject) => {
      const answered = (response) => response.resume().on('end', () => resolve(response.statusCode));
      request(`${server.url}/mcp${query}`, options, answered).on('error', reject).end(body);
    });
    const { taskId } = (await rig.admin.outside.keys()).items.find((item) => item.id === id);
    expect([seen, taskId !== undefined]).toEqual([status, status === 200]);
  });

  test('takes the hosts that it is told of', () => {
    const check = (headers, list) => () => requireKnownSite(new Headers(headers), '192.0.2.1', parseHosts(list));
    expect(check({ host: 'any.example' })).not.toThrow();
    expect(check({ host: 'any.example', origin: 'http://any.example' })).toThrow('Origin');
    expect(check({ host: 'any.example' }, 'palier.example')).toThrow('Host');
    expect(
      check({ host: 'palier.example:443', origin: 'https://app.example' }, 'Palier.example, app.example'),
    ).not.toThrow();
    expect(check({}, 'https://palier.example')).toThrow('must be a host name');
  });
});

describe('a held call', () => {
  let count = 0;
  const REFUND = { name: 'refund_order', arguments: ORDER };
  const TRANSPORTS = {
    'protocol 2026': (key, query) => overHttp(StreamableHTTPClientTransport, key, `?${new URLSearchParams(query)}`),
    'protocol 2025': (key, query) => overHttp(StreamableHTTPClientTransport, key, `?${new URLSearchParams(query)}`),
    bridge: (key, query) =>
      bridge(
        key,
        Object.entries(query).flatMap(([name, value]) => [`--${name.replace('Ms', '-ms')}`, value]),
      ),
  };
  async function enter(way, query) {
    const subject = `holder-${++count}`;
    const { key } = await rig.admin.outside.key({ agent: 'assistant', subject });
    const connect = async () => {
      const client = new Client(
        INFO,
        way === 'protocol 2026' ? { versionNegotiation: { mode: { pin: '2026-07-28' } } } : {},
      );
      await client.connect(TRANSPORTS[way](key, query));
      return client;
    };
    return { connect, client: await connect(), approval: () => approvalOf(subject) };
  }
  const closed = ({ id }) => until(async () => (await rig.admin.approvals.show(id)).status.replace('pending', ''));

  test.concurrent.each(Object.keys(TRANSPORTS))(
    '%s: reports progress, is withdrawn when cancelled, and outlasts its connection if it has a key',
    async (way) => {
      const { client, connect, approval } = await enter(way, { session: 's', objective: 'Refund it' });
      const stop = new AbortController();
      let reports = 0;
      const onprogress = () => reports++;
      const cancelled = client.callTool(REFUND, { onprogress, signal: stop.signal }).catch(() => {});
      const first = await approval();
      // The same number on another connection is another call.
      const other = await connect();
      const kept = other.callTool(
        { ...REFUND, _meta: { 'palier/session': 't', 'palier/idempotencyKey': 'k' } },
        { onprogress() {} },
      );
      const second = await until(async () => (await approval()).id !== first.id && approval());
      await until(() => reports >= 4);
      stop.abort();
      await cancelled;
      expect([first.objective, await closed(first)]).toEqual(['Refund it', 'withdrawn']);

      kept.catch(() => {});
      await other.close();
      const again = client.callTool({ ...REFUND, _meta: { 'palier/idempotencyKey': 'k' } }, { onprogress });
      await rig.approve(second);
      expect((await again).structuredContent).toMatchObject({
        status: 'verified',
        operationId: second.operationId,
        resent: true,
      });

      await client.close();
    },
  );

  test.concurrent.each(Object.keys(TRANSPORTS))(
    '%s: without a session it waits for its turn, and is withdrawn when its client goes',
    async (way) => {
      const { client, approval } = await enter(way, { holdMs: '600000' });
      const calls = [client.callTool(REFUND)];
      const asked = await approval();
      calls.push(client.callTool({ name: 'get_order', arguments: ORDER }));
      expect(await Promise.race([...calls, client.listTools().then(() => 'held')])).toBe('held');
      const ends = Promise.allSettled(calls);
      await client.close();
      await ends;
      expect(await closed(asked)).toBe('withdrawn');
    },
  );

  test.concurrent('answers as pending at the end of its hold, and as ever to a client that names no session', async () => {
    const brief = await enter('protocol 2026', { holdMs: '50' });
    expect((await brief.client.callTool(REFUND)).structuredContent.pending).toBe(true);
    expect((await brief.approval()).status).toBe('pending');
    expect((await brief.client.callTool({ ...REFUND, _meta: { 'palier/sesion': 's' } })).content[0].text).toMatch(
      /_meta.*sesion/,
    );
    await brief.client.close();

    const older = await enter('protocol 2025', {});
    expect((await older.client.callTool(REFUND, { onprogress() {} })).structuredContent.pending).toBe(true);
    await older.client.close();
  });
});
