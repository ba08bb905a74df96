import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { pathToFileURL } from 'node:url';
import { gzipSync } from 'node:zlib';
import type { Context, Hono } from 'hono';
import { PalierError } from '../domain/errors.ts';
import { inPackage } from '../domain/version.ts';

const FOLDER = pathToFileURL(inPackage('dist/console/'));

const TYPES = new Map([
  ['index.html', 'text/html; charset=utf-8'],
  ['main.js', 'text/javascript; charset=utf-8'],
  ['main.css', 'text/css; charset=utf-8'],
  ['icon.svg', 'image/svg+xml'],
]);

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

interface Asset {
  plain: Buffer<ArrayBuffer>;
  gzipped: Buffer<ArrayBuffer>;
  etag: string;
}

async function readAsset(name: string): Promise<Asset> {
  try {
    const plain = await readFile(new URL(name, FOLDER));
    return { plain, gzipped: gzipSync(plain), etag: `W/"${createHash('sha256').update(plain).digest('base64url')}"` };
  } catch (cause) {
    throw new PalierError('setup_failed', 'The console is not built. Run "npm run build".', { cause });
  }
}

/** Serves the console's files. They hold no data: the page gets all of that from the API, as its user. */
export function mountConsole(app: Hono): void {
  const assets = new Map<string, Asset>();

  async function send(context: Context, name: string): Promise<Response> {
    const type = TYPES.get(name);
    if (!type) throw new PalierError('not_found', 'The console has no such file.');
    const asset = assets.get(name) ?? (await readAsset(name));
    assets.set(name, asset);
    const headers = {
      'content-type': type,
      'content-security-policy': CONTENT_SECURITY_POLICY,
      'cache-control': 'no-cache',
      vary: 'accept-encoding',
      etag: asset.etag,
    };
    if (context.req.header('if-none-match') === asset.etag) return context.body(null, 304, headers);
    return /\bgzip\b(?!\s*;\s*q=0(?![.\d]*[1-9]))/.test(context.req.header('accept-encoding') ?? '')
      ? context.body(asset.gzipped, 200, { ...headers, 'content-encoding': 'gzip' })
      : context.body(asset.plain, 200, headers);
  }

  app.get('/', (context) => context.redirect('/console/'));
  // The page reads its own address, so every path that is not a file gets the same one.
  app.get('/console/*', (context) => {
    if (context.req.path === '/console') return context.redirect('/console/');
    return send(context, /^\/console\/assets\/(.*)$/.exec(context.req.path)?.[1] ?? 'index.html');
  });
}
