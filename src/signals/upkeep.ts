import { PALIER } from '../ledger/actor.ts';
import { removeOrphans } from '../ledger/drafts/remove.ts';
import { weighErrors } from '../ledger/evidence/weigh.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { pruneValues } from '../ledger/retention.ts';
import { watchVolume } from '../ledger/watch/volume.ts';
import { runChores } from './chores.ts';
import type { Line } from './line.ts';

async function removeOldDrafts(ledger: Ledger): Promise<void> {
  const olderThanMs = (await ledger.rights.read(ledger.store.db)).policy?.compiled.retention.orphanDrafts;
  if (olderThanMs !== undefined) await removeOrphans(ledger, PALIER, { olderThanMs, dryRun: false });
}

/** The chores that can wait a minute. */
export function upkeep({ ledger, log }: Line): Promise<void> {
  return runChores(log, 'upkeep', [weighErrors, watchVolume, removeOldDrafts, pruneValues], ledger);
}
