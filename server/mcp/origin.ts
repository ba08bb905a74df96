import { PalierError } from '../../domain/errors.ts';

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
