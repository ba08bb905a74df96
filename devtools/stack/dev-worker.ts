import { once } from 'node:events';
import { get, type IncomingMessage } from 'node:http';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../domain/errors.ts';
import { BIN } from './dev-file.ts';
import { freePort, type LocalProcess, startProcess } from './processes.ts';
import { LOOPBACK } from './servers.ts';

const FIRST_PAUSE_MS = 1000;
const LONGEST_PAUSE_MS = 30_000;
/** Longer than a worker takes to drain (30 s) and close (10 s). */
const STOP_GRACE_MS = 45_000;

export interface DevWorkerPlan {
  number: number;
  configFile: string;
  dataDir: string;
  /** Written once Temporal and the store are ready. */
  settingsFile: string;
  report(line: string): void;
}

export interface DevWorker {
  readonly name: string;
  readonly logFile: string;
  readonly pid: number | undefined;
  /** Starts the first process, which loads its code and then waits for its settings. */
  load(): Promise<void>;
  /** Resolves when that process is ready. From then on, one that dies is replaced. */
  start(): Promise<void>;
  stop(): Promise<void>;
}

/** Settings meant for some other Temporal must not reach a local worker. */
function environment(): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('TEMPORAL_')));
}

/** Avoids `fetch`, whose first call compiles an HTTP parser and would slow the start. */
async function isHealthy(port: number): Promise<boolean> {
  const [response] = await once(get({ host: LOOPBACK, port, path: '/healthz', agent: false }), 'response');
  return (response as IncomingMessage).resume().statusCode === 200;
}

export function devWorker({ number, configFile, dataDir, settingsFile, report }: DevWorkerPlan): DevWorker {
  const name = `Worker ${number}`;
  const logFile = join(dataDir, `worker-${number}.log`);
  const stopping = new AbortController();
  const { signal } = stopping;
  let current: LocalProcess | undefined;

  let port = 0;

  const load = async (): Promise<void> => {
    port = await freePort();
    signal.throwIfAborted();
    const args = [
      BIN,
      'worker',
      '--config',
      configFile,
      '--health-port',
      String(port),
      '--settings-from',
      settingsFile,
    ];
    current = startProcess({
      name,
      command: process.execPath,
      args,
      env: environment(),
      output: { file: logFile },
    });
  };
  const ready = async (): Promise<void> => current?.ready(() => isHealthy(port));

  const keepAlive = async (): Promise<void> => {
    for (let pauseMs = FIRST_PAUSE_MS; ; ) {
      const exit = await current?.exited;
      if (signal.aborted) return;
      const how = exit?.signal ?? `exit code ${exit?.code}`;
      report(`${name} ended (${how}), and starts again in ${pauseMs / 1000} s. Its log is ${logFile}.`);
      try {
        await sleep(pauseMs, undefined, { signal });
        await load();
        await ready();
        report(`${name} is ready again, with PID ${current?.pid}.`);
        pauseMs = FIRST_PAUSE_MS;
      } catch (error) {
        if (!signal.aborted) report(messageOf(error).trimEnd().split('\n').at(-1) ?? '');
        pauseMs = Math.min(pauseMs * 2, LONGEST_PAUSE_MS);
      }
    }
  };

  return {
    name: name.toLowerCase(),
    logFile,
    get pid() {
      return current?.pid;
    },
    load,
    async start() {
      await ready();
      void keepAlive();
    },
    async stop() {
      stopping.abort();
      await current?.stop(STOP_GRACE_MS);
    },
  };
}
