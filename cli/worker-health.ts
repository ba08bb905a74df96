import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { messageOf, PalierError } from '../domain/errors.ts';
import type { PalierWorker } from '../worker/worker.ts';

/** Undefined for a path that is no check. `worker` is undefined while it starts and while it drains. */
async function check(path: string, worker: PalierWorker | undefined) {
  if (path === '/livez') return { ok: true };
  if (path === '/healthz') return { ok: worker !== undefined };
  if (path !== '/readyz') return undefined;
  const unreachable = (await worker?.unreachable()) ?? [];
  return { ok: worker !== undefined && unreachable.length === 0, unreachable };
}

/** Answers a worker's health checks, and gives the port. */
export async function serveHealth(
  host: string,
  port: number,
  working: () => PalierWorker | undefined,
): Promise<number> {
  const server = createServer((request, response) => {
    void check(String(request.url).split('?')[0] ?? '', working()).then((answer) => {
      const status = answer === undefined ? 404 : answer.ok ? 200 : 503;
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(answer ?? { ok: false }));
    });
  });
  await once(server.listen(port, host), 'listening').catch((error) => {
    throw new PalierError('setup_failed', `The health port cannot be opened: ${messageOf(error)}. See --health-port.`);
  });
  return (server.address() as AddressInfo).port;
}
