import { serveStatic } from '@hono/node-server/serve-static';
import type { Hono, MiddlewareHandler } from 'hono';
import { compress } from 'hono/compress';
import { etag } from 'hono/etag';
import { type ErrorCode, PalierError } from '../domain/errors.ts';
import { inPackage } from '../domain/version.ts';

const FOLDER = inPackage('dist/console');

/** No inline script or style, nothing from another host, no framing, and no way to turn a string into markup. */
const CONTENT_SECURITY_POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "connect-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join('; ');

/** Sets them last, since `etag` strips a 304, whose policy a browser applies to the page in its cache. */
const withHeaders: MiddlewareHandler = async (context, next) => {
  await next();
  if (context.error) return;
  context.header('content-security-policy', CONTENT_SECURITY_POLICY);
  context.header('cache-control', 'no-cache');
  context.header('vary', 'accept-encoding');
};

/** What `serveStatic` calls next when it finds no file. */
const refuse = (code: ErrorCode, message: string) => (): never => {
  throw new PalierError(code, message);
};

/** Serves the console's files. They hold no data: the page gets all of that from the API, as its user. */
export function mountConsole(app: Hono): void {
  const asset = serveStatic({
    root: FOLDER,
    rewriteRequestPath: (path) => path.replace(/^\/console\/assets\/(?=.)/, ''),
  });
  const page = serveStatic({ root: FOLDER, path: 'index.html' });

  app.get('/', (context) => context.redirect('/console/'));
  app.get('/console/*', withHeaders, compress({ encoding: 'gzip' }), etag({ weak: true }), async (context) => {
    const { path } = context.req;
    if (path === '/console') return context.redirect('/console/');
    if (path.startsWith('/console/assets/'))
      return asset(context, refuse('not_found', 'The console has no such file.'));
    // The page reads its own address, so every path that is not a file gets the same one.
    return page(context, refuse('setup_failed', 'The console is not built. Run "npm run build".'));
  });
}
