import { messageOf, PalierError } from '../domain/errors.ts';
import { taskIdOf, taskQueueOf } from '../domain/ids.ts';
import { TASK_WORKFLOW } from '../domain/protocol.ts';
import { PALIER } from '../ledger/ledger.ts';
import { markRestored, recordLostTasks } from '../ledger/restore.ts';
import { iso } from '../ledger/viewer.ts';
import type { ApiService } from './service.ts';

export interface RestoreReport {
  /** The time of the last thing that a task did, as far as the store knows. */
  backupAt: string;
  openTasks: number;
  /** Those that were started after the backup, of which only Temporal knows. */
  lostTasks: string[];
}

/** Covers a difference between the store's clock and Temporal's, and starts that were under way at the backup. */
const MARGIN_MS = 10 * 60_000;
const BATCH = 500;

async function findLostTasks({ ledger, temporal }: ApiService, backupAt: number): Promise<string[]> {
  const query = `WorkflowType = '${TASK_WORKFLOW}' AND StartTime > '${iso(Math.max(0, backupAt - MARGIN_MS))}'`;
  const startedAt = new Map<string, number>();
  for await (const { workflowId, taskQueue, startTime } of temporal.workflow.list({ query })) {
    const id = taskIdOf(workflowId);
    if (taskQueue.startsWith(taskQueueOf(ledger.storeId, '')))
      startedAt.set(id, Math.min(startedAt.get(id) ?? Infinity, startTime.getTime()));
  }
  const seen = [...startedAt].map(([id, at]) => ({ id, startedAt: at }));
  const lost: string[] = [];
  for (let from = 0; from < seen.length; from += BATCH)
    lost.push(...(await recordLostTasks(ledger, seen.slice(from, from + BATCH))));
  return lost.sort();
}

/** Makes a store that was just put back from a backup safe to run on. It may be repeated. */
export async function finishRestore(service: ApiService): Promise<RestoreReport> {
  const { ledger } = service;
  const { backupAt } = await service.guarded(() => markRestored(ledger, PALIER));
  const lostTasks = await findLostTasks(service, backupAt).catch((cause: unknown) => {
    const message = `The tasks in the store are now safe to go on. But Temporal could not list those that were started after the backup, whose IDs are not safe to use again: ${messageOf(cause)}. Run this again when it can.`;
    throw new PalierError('unavailable', message, { cause });
  });
  const open = ledger.store.db.selectFrom('tasks').where('wakeAt', 'is not', null);
  const { count } = await open.select(({ fn }) => fn.countAll<number>().as('count')).executeTakeFirstOrThrow();
  return { backupAt: iso(backupAt), openTasks: count, lostTasks };
}
