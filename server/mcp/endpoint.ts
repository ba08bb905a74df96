import type { HttpBindings } from '@hono/node-server';
import type { Context, Hono } from 'hono';
import { messageOf, PalierError, validate } from '../../domain/errors.ts';
import { parseJson } from '../../domain/json.ts';
import { Patience } from '../../domain/outside.ts';
import { buildApi } from '../../domain/routes.ts';
import { traceparentIn } from '../../domain/traces.ts';
import type { ApiService } from '../../service/service.ts';
import { bearerKeyOf, readBodyText } from '../requests.ts';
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

async function serve(service: ApiService, hosts: readonly string[], { req, env }: Context): Promise<Response> {
  requireKnownSite(req.raw.headers, (env as Partial<HttpBindings> | undefined)?.incoming?.socket.localAddress, hosts);
  const caller = {
    ...(await service.authenticate(bearerKeyOf(req))),
    traceparent: traceparentIn(req.header('traceparent')),
  };
  const { signal } = req.raw;
  const { outside } = buildApi((route, id, request) => service.answer({ caller, route, id, request, signal }));
  const offer = await outside.tools();
  // There is no session to end, and no stream of the server's own to open.
  if (req.method !== 'POST') return new Response(null, { status: 405, headers: { allow: 'POST' } });

  const patience = validate(Patience, { ...req.query() }, "The address's query is invalid");
  const parsedBody = parseJson(screenCalls(await readBodyText(req.raw)), 'The body');
  loading ??= load();
  const { createMcpHandler, createMcpServer } = await loading;
  const handler = createMcpHandler(() => createMcpServer(outside, offer, patience), {
    maxSubscriptions: 0,
    onerror: (error) => service.log.debug({ cause: messageOf(error) }, 'An MCP request was refused'),
  });
  return handler.fetch(req.raw, { parsedBody });
}

/** Streamable HTTP, with no session: the key says who calls, so any server can answer any request. */
export function mountMcp(app: Hono, service: ApiService): void {
  const hosts = parseHosts(process.env.PALIER_MCP_HOSTS);
  app.all('/mcp', (context) => serve(service, hosts, context));
}
