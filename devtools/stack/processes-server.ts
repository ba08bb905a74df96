import type { LocalProcess } from './processes.ts';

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
