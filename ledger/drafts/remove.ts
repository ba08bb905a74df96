import { newId } from '../../domain/ids.ts';
import type { Actor } from '../actor.ts';
import type { Ledger } from '../ledger.ts';
import { startUndo } from '../operations/undo.ts';
import { noteStep } from '../tasks/steps.ts';
import { changeTask } from '../tasks/transaction.ts';
import { type DraftRow, removableDrafts } from './orphans.ts';

const BATCH = 200;

export interface Removal {
  olderThanMs: number;
  dryRun: boolean;
  /** Only the drafts of these agent versions. Default: all. */
  fingerprints?: readonly string[] | undefined;
}

/** Looks again under the task's lock, since a draft may have been accepted or its agent reinstated meanwhile. */
async function removeFromTask(
  ledger: Ledger,
  actor: Actor,
  taskId: string,
  ids: string[],
  before: number,
): Promise<DraftRow[]> {
  const { result } = await changeTask(
    ledger,
    taskId,
    async (change) => {
      await change.saveRows();
      const orphans = await removableDrafts(change.tx, before).where('steps.id', 'in', ids).execute();
      for (const { id, orphanedAt } of orphans) {
        const step = await change.step(id);
        noteStep(change, 'draft.orphaned', step, { since: new Date(Number(orphanedAt)).toISOString() });
        startUndo(change, step, 'orphan');
      }
      if (orphans.length > 0) change.ring('control', newId('orphans'));
      return orphans;
    },
    actor,
  );
  return result;
}

/** Starts the undo of the oldest orphan drafts. Each is an operation of its own, journaled and settled like any undo. */
export async function removeOrphans(
  ledger: Ledger,
  actor: Actor,
  { olderThanMs, dryRun, fingerprints }: Removal,
): Promise<{ drafts: DraftRow[]; hasMore: boolean }> {
  if (fingerprints?.length === 0) return { drafts: [], hasMore: false };
  const before = ledger.now() - olderThanMs;
  const found = await removableDrafts(ledger.store.db, before)
    .$if(fingerprints !== undefined, (all) => all.where('steps.fingerprint', 'in', fingerprints ?? []))
    .orderBy('operations.position')
    .limit(BATCH + 1)
    .execute();
  const due = found.slice(0, BATCH);
  const hasMore = found.length > BATCH;
  if (dryRun) return { drafts: due, hasMore };
  const drafts: DraftRow[] = [];
  for (const taskId of new Set(due.map((draft) => draft.taskId))) {
    const ids = due.filter((draft) => draft.taskId === taskId).map(({ id }) => id);
    drafts.push(...(await removeFromTask(ledger, actor, taskId, ids, before)));
  }
  return { drafts, hasMore };
}
