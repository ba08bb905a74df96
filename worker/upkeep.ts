import { guarded } from '../activities/guarded.ts';
import { messageOf } from '../domain/errors.ts';
import type { UpkeepActivities } from '../domain/protocol.ts';
import { PALIER } from '../ledger/actor.ts';
import { watchVolume } from '../ledger/agents/watch.ts';
import { removeOrphans } from '../ledger/drafts/remove.ts';
import { weighErrors } from '../ledger/evidence/weigh.ts';
import type { Ledger } from '../ledger/ledger.ts';
import type { Line } from '../ledger/outbox/line.ts';
import { pruneValues } from '../ledger/retention.ts';
import { runChores } from './chores.ts';

async function removeOldDrafts(ledger: Ledger): Promise<void> {
  const olderThanMs = (await ledger.rights.read(ledger.store.db)).policy?.compiled.retention.orphanDrafts;
  if (olderThanMs !== undefined) await removeOrphans(ledger, PALIER, { olderThanMs, dryRun: false });
}

function pruneOldValues(ledger: Ledger, log: Line['log']): Promise<void> {
  return pruneValues(ledger, (taskId, error) =>
    log.warn({ taskId, cause: messageOf(error) }, 'A task could not be pruned'),
  );
}

/** The chores that can wait a minute. */
export function upkeep({ ledger, log }: Line): Promise<void> {
  return runChores<[Ledger, Line['log']]>(
    log,
    'upkeep',
    [weighErrors, watchVolume, removeOldDrafts, pruneOldValues],
    ledger,
    log,
  );
}

export function createUpkeepActivities(line: Line): UpkeepActivities {
  return { upkeep: () => guarded(line.log, {}, () => upkeep(line)) };
}
