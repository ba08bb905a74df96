import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection, isRetryableError, makeGrpcRetryInterceptor } from '@temporalio/client';
import type { TemporalSettings } from '../config/settings.ts';

/** Enough to outlast the second that Temporal wants between two runs of one ID. Longer trouble is the sweep's. */
const MAX_ATTEMPTS = 6;
const PAUSE_MS = 300;

export interface TemporalLink {
  client: Client;
  /** Rejects unless the namespace answers. */
  check(): Promise<unknown>;
  close(): Promise<void>;
}

/** Connects at first use, since requests are recorded and answered while Temporal is away. */
export function linkTemporal({ namespace, ...address }: TemporalSettings): TemporalLink {
  let isClosing = false;
  let lastRetryAt = 0;
  const retries = makeGrpcRetryInterceptor({
    retryableDecider: (attempt, status) => !isClosing && attempt < MAX_ATTEMPTS && isRetryableError(status),
    delayFunction() {
      lastRetryAt = Date.now() + PAUSE_MS;
      return PAUSE_MS;
    },
  });
  const channelArgs = { 'grpc.max_reconnect_backoff_ms': 2000 };
  const connection = Connection.lazy({ ...address, channelArgs, interceptors: [retries] });

  return {
    client: new Client({ connection, namespace }),
    check: () =>
      connection.withDeadline(Date.now() + 2000, () => connection.workflowService.describeNamespace({ namespace })),
    async close() {
      isClosing = true;
      // The SDK's retry timer throws, where nothing can catch it, if it fires on a closed connection.
      if (lastRetryAt > 0) await sleep(Math.max(0, lastRetryAt - Date.now()) + 20);
      await connection.close();
    },
  };
}
