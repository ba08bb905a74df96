import { guarded } from '../activities/invoke.ts';
import { messageOf } from '../domain/errors.ts';
import type { UpkeepActivities } from '../domain/protocol.ts';
import { watchVolume } from '../ledger/agents/watch.ts';
import { removeOrphans } from '../ledger/drafts/drafts.ts';
import { weighErrors } from '../ledger/evidence/weigh.ts';
import { PALIER } from '../ledger/ledger.ts';
import type { Services } from '../ledger/outbox/outbox.ts';
import { pruneValues } from '../ledger/retention.ts';
import { runChores } from './sweep.ts';

async function removeOldDrafts({ ledger }: Services): Promise<void> {
  const olderThanMs = (await ledger.rights.read(ledger.store.db)).policy?.compiled.retention.orphanDrafts;
  if (olderThanMs !== undefined) await removeOrphans(ledger, PALIER, { olderThanMs, dryRun: false });
}

function pruneOldValues({ ledger, log }: Services): Promise<void> {
  return pruneValues(ledger, (taskId, error) =>
    log.warn({ taskId, cause: messageOf(error) }, 'A task could not be pruned'),
  );
}

/** The chores that can wait a minute. */
export function upkeep(services: Services): Promise<void> {
  const weighNewErrors = ({ ledger }: Services): Promise<void> => weighErrors(ledger);
  const checkVolume = ({ ledger }: Services): Promise<void> => watchVolume(ledger);
  return runChores(services, 'upkeep', [weighNewErrors, checkVolume, removeOldDrafts, pruneOldValues]);
}

export function createUpkeepActivities(services: Services): UpkeepActivities {
  return { upkeep: () => guarded(services.log, {}, () => upkeep(services)) };
}
