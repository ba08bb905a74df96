import { randomUUID } from 'node:crypto';
import type { HttpBindings } from '@hono/node-server';
import type { Context, Hono } from 'hono';
import { messageOf, PalierError, validate } from '../../domain/errors.ts';
import { isObject, parseJson } from '../../domain/json.ts';
import { McpSettings } from '../../domain/outside.ts';
import { buildApi } from '../../domain/routes.ts';
import { traceparentIn } from '../../domain/traces.ts';
import type { ApiService } from '../../service/service.ts';
import { bearerKeyOf, readBodyText } from '../requests.ts';
import type { Line } from './hold.ts';
import { screenCalls } from './screen.ts';

const LOOPBACK = /^(localhost|\[?::1\]?|(::ffff:)?127(\.\d{1,3}){3})$/;

function hostnameOf(url: string): string {
  return URL.canParse(url) ? new URL(url).hostname : '';
}

/** The names in `PALIER_MCP_HOSTS`. */
export function parseHosts(list: string | undefined): string[] {
  const entries = (list ?? '').split(',').map((entry) => entry.trim().toLowerCase());
  return entries.filter(Boolean).map((entry) => {
    if (hostnameOf(`http://${entry}`) === entry) return entry;
    const message = `PALIER_MCP_HOSTS: ${JSON.stringify(entry)} must be a host name, with no scheme, port or path.`;
    throw new PalierError('invalid_config', message);
  });
}

/** Keeps out other sites' pages, and names that were pointed at a server on loopback (DNS rebinding). */
export function requireKnownSite(headers: Headers, localAddress: string | undefined, hosts: readonly string[]): void {
  const demand = (header: string, url: string): void => {
    const name = hostnameOf(url);
    if (LOOPBACK.test(name) || hosts.includes(name)) return;
    throw new PalierError('forbidden', `The ${header} header names a host that is not in PALIER_MCP_HOSTS.`);
  };
  const origin = headers.get('origin');
  if (origin !== null) demand('Origin', origin);
  if (hosts.length > 0 || LOOPBACK.test(localAddress ?? '')) demand('Host', `http://${headers.get('host')}`);
}

/** Loaded at the first request, so that a server with no outside agent starts no slower. */
const load = async () => ({ ...(await import('@modelcontextprotocol/server')), ...(await import('./server.ts')) });
let loading: ReturnType<typeof load> | undefined;

/** What cancels each call that this server holds, by key, connection and request. */
type Holds = Map<string, AbortController>;

/**
 * Before the protocol's revision of 2026, a cancellation comes as a request of its own, and names only the client's own
 * number for the call. So each client is given an ID to send back, which is stored nowhere.
 */
const CONNECTION = 'mcp-session-id';

async function serve(
  service: ApiService,
  hosts: readonly string[],
  holds: Holds,
  { req, env }: Context,
): Promise<Response> {
  requireKnownSite(req.raw.headers, (env as Partial<HttpBindings> | undefined)?.incoming?.socket.localAddress, hosts);
  const traceparent = traceparentIn(req.header('traceparent'));
  const identify = async () => ({ ...(await service.authenticate(bearerKeyOf(req))), traceparent });
  const caller = await identify();
  const { signal } = req.raw;
  const { outside } = buildApi(async (route, id, request) =>
    // A held call can outlast its key.
    service.answer({ caller: route.verb === 'status' ? await identify() : caller, route, id, request, signal }),
  );
  const offer = await outside.tools();
  // There is no session to end, and no stream of the server's own to open.
  if (req.method !== 'POST') return new Response(null, { status: 405, headers: { allow: 'POST' } });

  const settings = validate(McpSettings, { ...req.query() }, "The address's query is invalid");
  const parsedBody = parseJson(screenCalls(await readBodyText(req.raw)), 'The body');
  const { method, params } = isObject(parsedBody) ? parsedBody : {};
  const nameOf = (requestId: unknown): string => JSON.stringify([caller.keyId, req.header(CONNECTION), requestId]);
  if (method === 'notifications/cancelled' && req.header(CONNECTION))
    holds.get(nameOf(Object(params).requestId))?.abort();
  const line: Line = {
    isClosing: () => service.isInterrupted(),
    onHold(requestId, _held, cancelled) {
      holds.set(nameOf(requestId), cancelled);
      return () => holds.delete(nameOf(requestId));
    },
  };

  loading ??= load();
  const { createMcpHandler, createMcpServer } = await loading;
  const handler = createMcpHandler(() => createMcpServer(outside, offer, settings, line), {
    maxSubscriptions: 0,
    // A stream has keep-alive comments, without which proxies and Node's own fetch would give up on a long hold.
    responseMode: settings.holdMs ? 'sse' : 'auto',
    onerror: (error) => service.log.debug({ cause: messageOf(error) }, 'An MCP request was refused'),
  });
  const response = await handler.fetch(req.raw, { parsedBody });
  if (method === 'initialize') response.headers.set(CONNECTION, randomUUID());
  return response;
}

/** Streamable HTTP. The key says who calls, so any server can answer any request. */
export function mountMcp(app: Hono, service: ApiService): void {
  const hosts = parseHosts(process.env.PALIER_MCP_HOSTS);
  const holds: Holds = new Map();
  app.all('/mcp', (context) => serve(service, hosts, holds, context));
}
