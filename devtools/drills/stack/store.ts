import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { startPostgres } from '../../stack/postgres.ts';
import { canEnter, postgresAccount } from '../../stack/postgres-programs.ts';
import type { Site } from './site.ts';

export type StoreKind = 'sqlite' | 'postgres';

export interface Outage {
  begin(): Promise<void>;
  end(): Promise<void>;
}

export interface DrillStore {
  url: string;
  /** Does the slow preparations, so that the outage can begin at a chosen moment. */
  prepareOutage(): Promise<Outage>;
}

const LOCKER = fileURLToPath(new URL('./sqlite-locker.js', import.meta.url));

/** SQLite has no server to restart. Its outage is a process that takes the write lock and dies holding it. */
function sqliteStore(site: Site): DrillStore {
  const path = join(site.dir, 'palier.db');
  return {
    url: `sqlite:${path}`,
    async prepareOutage() {
      const locker = site.node('sqlite-locker', [LOCKER, path]);
      await locker.ready(/waiting/);
      return {
        begin() {
          locker.kill('SIGUSR2');
          return locker.ready(/locked/);
        },
        async end() {
          locker.kill();
          await locker.exited;
        },
      };
    },
  };
}

async function postgresStore(site: Site): Promise<DrillStore> {
  const isOpen = await canEnter(await postgresAccount(), site.dir);
  const postgres = await startPostgres({ dataDir: isOpen ? join(site.dir, 'postgres') : undefined });
  site.onClose(postgres.stop);
  return {
    url: await postgres.createDatabase(),
    prepareOutage: async () => ({ begin: postgres.kill, end: postgres.restart }),
  };
}

export async function startStore(site: Site, kind: StoreKind): Promise<DrillStore> {
  return kind === 'sqlite' ? sqliteStore(site) : postgresStore(site);
}
