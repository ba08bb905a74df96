import { interrupted } from '../devtools/stack/processes.ts';
import { listen } from '../server/server.ts';
import { ensureAdminKey } from '../service/keys.ts';
import { openService } from '../service/service.ts';
import { createProcessLog } from './terminal.ts';

export async function serve(address: { host: string; port: number }): Promise<void> {
  const log = createProcessLog();
  const service = await openService({ log });
  try {
    await ensureAdminKey(service, process.env.PALIER_API_KEY || undefined);
    const server = await listen(service, address);
    const stopping = interrupted();
    log.info({ url: server.url }, 'Palier is listening');
    log.info({ signal: await stopping }, 'Palier is stopping');
    await server.close();
  } finally {
    await service.close();
  }
}
