import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { LOOPBACK } from '../../stack/servers.ts';

export interface TcpProxy {
  address: string;
  /** From now on, what clients send is thrown away. */
  swallow(): void;
  /** Ends every connection, and passes new ones on again. */
  restore(): void;
  close(): void;
}

/** Passes connections on to a port of loopback. */
export async function startProxy(port: number): Promise<TcpProxy> {
  const sockets = new Set<Socket>();
  let isSwallowing = false;
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ host: LOOPBACK, port, noDelay: true });
    const end = (): void => {
      for (const socket of [client, upstream]) {
        socket.destroy();
        sockets.delete(socket);
      }
    };
    for (const socket of [client, upstream]) sockets.add(socket.on('error', end).on('close', end));
    client.on('data', (chunk) => isSwallowing || upstream.write(chunk));
    upstream.pipe(client);
  });
  await once(server.listen(0, LOOPBACK), 'listening');

  const restore = (): void => {
    for (const socket of sockets) socket.destroy();
    isSwallowing = false;
  };
  return {
    address: `${LOOPBACK}:${(server.address() as AddressInfo).port}`,
    swallow() {
      isSwallowing = true;
    },
    restore,
    close() {
      server.close();
      restore();
    },
  };
}
