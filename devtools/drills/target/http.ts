import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { messageOf } from '../../../domain/errors.ts';
import { LOOPBACK } from '../../stack/servers.ts';

/** With `drop` the connection is closed and nothing is sent. */
export type Reply = { status?: number; body: unknown } | 'drop';
export type Routes = Record<string, (body: never) => Reply | Promise<Reply>>;

/** Serves JSON on a free loopback port. A handler runs to its end even if its caller has gone. */
export async function serveJson(routes: Routes): Promise<{ url: string; close(): Promise<void> }> {
  const server = createServer({ keepAliveTimeout: 600_000 }, (request, response) => {
    const answer = async (): Promise<Reply> => {
      const route = Object.hasOwn(routes, request.url ?? '') ? routes[request.url ?? ''] : undefined;
      return route ? route((await json(request)) as never) : { status: 404, body: 'There is no such route.' };
    };
    void answer()
      .catch((error): Reply => ({ status: 500, body: messageOf(error) }))
      .then((reply) => {
        if (reply === 'drop') response.destroy();
        else response.writeHead(reply.status ?? 200).end(JSON.stringify(reply.body));
      });
  });
  await once(server.listen({ port: 0, host: LOOPBACK, backlog: 4096 }), 'listening');
  return {
    url: `http://${LOOPBACK}:${(server.address() as AddressInfo).port}`,
    async close() {
      const closed = once(server.close(), 'close');
      server.closeAllConnections();
      await closed;
    },
  };
}
