import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import { codeOf, messageOf, PalierError } from '../domain/errors.ts';
import type { ApiService } from '../service/service.ts';
import type { WebOptions } from '../service/sign-in/sign-in.ts';
import { createApp } from './app.ts';

const DRAIN_MS = 5000;

export interface ListenOptions extends WebOptions {
  host: string;
  port: number;
}

export interface RunningServer {
  url: string;
  /** Answers the requests in progress, then stops listening. The service stays open. */
  close(): Promise<void>;
}

/** Serves a service over HTTP. Port 0 takes any free one. */
export async function listen(service: ApiService, { host, port, ...web }: ListenOptions): Promise<RunningServer> {
  // The embedding program's own Request and Response are left as they are.
  const server = createServer(getRequestListener(createApp(service, web).fetch, { overrideGlobalObjects: false }));
  try {
    await once(server.listen(port, host), 'listening');
  } catch (error) {
    const why = codeOf(error) === 'EADDRINUSE' ? 'it is in use. Pass another with --port' : messageOf(error);
    throw new PalierError('setup_failed', `Palier cannot listen on ${host}:${port}: ${why}.`);
  }
  return {
    url: `http://${host.includes(':') ? `[${host}]` : host}:${(server.address() as AddressInfo).port}`,
    async close() {
      service.interrupt();
      const closed = once(server.close(), 'close');
      const idle = setInterval(() => server.closeIdleConnections(), 50);
      const force = setTimeout(() => server.closeAllConnections(), DRAIN_MS);
      await closed;
      clearInterval(idle);
      clearTimeout(force);
    },
  };
}
