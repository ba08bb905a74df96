import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { type LocalTemporal, startTemporal } from '../../stack/temporal.ts';
import type { Site } from './site.ts';

export interface DrillTemporal {
  server: LocalTemporal;
  client: Client;
}

/** Temporal with a database file, so that it can be killed and restarted. */
export async function startDrillTemporal(site: Site): Promise<DrillTemporal> {
  const server = await startTemporal({ dataDir: join(site.dir, 'temporal') });
  site.onClose(server.stop);
  site.log(`Temporal is process ${server.pid}`);
  const channelArgs = { 'grpc.enable_http_proxy': 0, 'grpc.max_reconnect_backoff_ms': 1000 };
  const connection = Connection.lazy({ address: server.address, channelArgs });
  site.onClose(() => connection.close());
  return { server, client: new Client({ connection }) };
}
