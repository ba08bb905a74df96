import { randomInt } from 'node:crypto';
import { connect, createServer } from 'node:net';
import getPort, { portNumbers } from 'get-port';
import { codeOf, messageOf, PalierError } from '../../domain/errors.ts';
import type { LocalProcess } from './processes.ts';

export const LOOPBACK = '127.0.0.1';

/**
 * A loopback port that nothing listens on now. It lies below the range that systems give to outgoing connections, so a
 * server that restarts finds it still free. The search starts at random, so that two processes seldom pick the same.
 */
export function freePort(): Promise<number> {
  return getPort({ host: LOOPBACK, port: portNumbers(randomInt(20_000, 31_900), 32_000) });
}

/** `get-port` would not do here: it withholds a port that it has just given out, and never says why one is refused. */
export async function assertPortFree(port: number, name: string): Promise<void> {
  if (!Number.isInteger(port) || port < 1 || port > 65_535) {
    throw new PalierError('setup_failed', `The port of ${name} must be a whole number from 1 to 65535, not ${port}.`);
  }
  const error = await listenError(port);
  if (!error) return;
  const cause = codeOf(error) === 'EADDRINUSE' ? 'it is already in use' : messageOf(error);
  throw new PalierError(
    'setup_failed',
    `${name} cannot listen on port ${port} of ${LOOPBACK}: ${cause}. Free that port, or choose another.`,
  );
}

/** Calls `start` again if a port that it chose was taken before its server could listen there. */
export async function retryTakenPort<T>(start: () => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await start();
    } catch (error) {
      if (attempt === 3 || !/already in use/i.test(messageOf(error))) throw error;
    }
  }
}

export function acceptsConnections(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = connect({ host: LOOPBACK, port });
    socket.once('error', () => resolve(false));
    socket.once('connect', () => {
      socket.destroy();
      resolve(true);
    });
  });
}

function listenError(port: number): Promise<Error | undefined> {
  return new Promise((resolve) => {
    const server = createServer((socket) => socket.destroy());
    server.once('error', resolve);
    server.listen({ host: LOOPBACK, port, exclusive: true }, () => server.close(() => resolve(undefined)));
  });
}

export interface LocalServer {
  /** The PID of the current process. It changes at each restart. */
  readonly pid: number;
  /** Ends the server as a crash would, and waits until it is gone. */
  kill(): Promise<void>;
  /** Starts it again on the same port and data, after stopping it if it still runs. */
  restart(): Promise<void>;
  /** Stops it for good. Safe to repeat. */
  stop(): Promise<void>;
}

interface ServerPlan {
  /** Starts the server and resolves when it is ready. */
  launch(): Promise<LocalProcess>;
  crashSignal: NodeJS.Signals;
  graceMs: number;
  cleanUp?(): Promise<void>;
}

/** Launches a server that can be crashed and restarted. Calls take turns, so a stop never misses a restart's process. */
export async function startServer<Details extends object>(
  details: Details,
  plan: ServerPlan,
): Promise<Details & LocalServer> {
  let current = await plan.launch();
  let stopped = false;
  let queue: Promise<unknown> = Promise.resolve();
  const inTurn = (action: () => Promise<void>) => () => {
    const done = queue.then(action);
    queue = done.catch(() => {});
    return done;
  };
  return {
    ...details,
    get pid() {
      return current.pid;
    },
    kill: inTurn(async () => {
      current.kill(plan.crashSignal);
      current.kill('SIGCONT');
      await current.exited;
    }),
    restart: inTurn(async () => {
      if (stopped) throw new Error('A server that was stopped cannot be restarted.');
      await current.stop(plan.graceMs);
      current = await plan.launch();
    }),
    stop: inTurn(async () => {
      stopped = true;
      await current.stop(plan.graceMs);
      await plan.cleanUp?.();
    }),
  };
}
