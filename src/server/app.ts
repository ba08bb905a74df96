import { type Context, Hono } from 'hono';
import { secureHeaders } from 'hono/secure-headers';
import { requireRole } from '../client/caller.ts';
import type { Desk } from '../client/desk.ts';
import { isPalierError, messageOf, PalierError } from '../domain/errors.ts';
import { listRoutes, type NamedRoute } from '../domain/routes.ts';
import { readBody } from './body.ts';
import { mountConsole } from './console.ts';
import { mountMcp } from './mcp/endpoint.ts';
import { openApiDocument } from './openapi.ts';
import { problemResponse } from './problem.ts';

async function answer(desk: Desk, route: NamedRoute, context: Context): Promise<Response> {
  const { req } = context;
  const caller = await desk.authenticate(/^Bearer +(\S+)$/i.exec(req.header('authorization') ?? '')?.[1]);
  // Before the body is read, so that a caller without the role learns nothing from its validation.
  requireRole(caller, route);
  const request = route.method === 'GET' ? { ...req.query() } : await readBody(req.raw);
  const result = await desk.answer({ caller, route, id: req.param('id') ?? '', request, signal: req.raw.signal });
  return context.json(result as object, route.status, { 'cache-control': 'no-store' });
}

/** The HTTP API. Only the four routes named here are open; every other comes from the table, with its roles. */
export function createApp(desk: Desk): Hono {
  const app = new Hono().use(secureHeaders());
  let document: object | undefined;

  app.get('/healthz', (context) => context.json({ ok: true }));
  app.get('/readyz', async (context) => {
    const unreachable = await desk.unreachable();
    return context.json({ ok: unreachable.length === 0, unreachable }, unreachable.length === 0 ? 200 : 503);
  });
  app.get('/.well-known/jwks.json', (context) => context.json(desk.jwks));
  app.get('/openapi.json', (context) => {
    document ??= openApiDocument();
    return context.json(document);
  });
  for (const route of listRoutes())
    app.on(route.method, route.path.replace('{id}', ':id'), (context) => answer(desk, route, context));

  mountMcp(app, desk);
  mountConsole(app);
  app.notFound(() =>
    problemResponse(new PalierError('not_found', 'There is no such route. /openapi.json lists them all.')),
  );
  app.onError((error) => {
    if (isPalierError(error)) return problemResponse(error);
    desk.log.error({ cause: messageOf(error) }, 'A request failed');
    return problemResponse(new PalierError('internal', 'Palier failed. Its log has the cause.'));
  });
  return app;
}
