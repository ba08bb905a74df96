import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { acceptsConnections, freePort } from './processes.ts';
import { startTemporal } from './temporal.ts';

/** Longer than a guardian takes to end the Temporal of a `palier dev` that crashed. */
const ORPHAN_WAIT_MS = 5000;

const folderIn = (dir: string): string => join(dir, 'temporal');

function readNumber(path: string): number | undefined {
  const value = existsSync(path) ? Number(readFileSync(path, 'utf8')) : 0;
  return Number.isInteger(value) && value > 0 ? value : undefined;
}

function exists(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

/** The last run's port if it is free, so that workers started by hand find Temporal again after a restart. */
export async function temporalPortFor(dir: string): Promise<number> {
  const orphan = readNumber(join(folderIn(dir), 'pid'));
  const giveUpAt = Date.now() + ORPHAN_WAIT_MS;
  while (orphan && exists(orphan) && Date.now() < giveUpAt) await sleep(50);

  const last = readNumber(join(folderIn(dir), 'port'));
  return last && last < 65_536 && !(await acceptsConnections(last)) ? last : freePort();
}

export async function startDevTemporal(dir: string, port: number): Promise<{ uiUrl?: string; stop(): Promise<void> }> {
  const dataDir = folderIn(dir);
  const temporal = await startTemporal({ dataDir, port, ui: true });
  writeFileSync(join(dataDir, 'port'), String(port));
  writeFileSync(join(dataDir, 'pid'), String(temporal.pid));
  for (const name of readdirSync(dataDir)) chmodSync(join(dataDir, name), 0o600);
  return {
    uiUrl: temporal.uiUrl,
    async stop() {
      await temporal.stop();
      rmSync(join(dataDir, 'pid'), { force: true });
    },
  };
}
