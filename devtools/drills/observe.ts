import type { Api } from '../../domain/routes.ts';
import { hasEnded } from '../../domain/words.ts';
import type { Evidence } from './audit/evidence.ts';
import { isForOperator } from './people.ts';
import { allPages } from './waiting.ts';

// What the drill reads through the public API.

async function look(api: Api, ids: readonly string[]): Promise<string[]> {
  const { items } = await api.tasks.list({ limit: Math.min(ids.length, 1000) });
  const statuses = new Map(items.map(({ id, status }) => [id, status]));
  const open: string[] = [];
  for (const id of ids) {
    if (!hasEnded(statuses.get(id) ?? (await api.tasks.show(id, { maxSteps: 0 })).status)) open.push(id);
  }
  if (open.length > 0) return open;

  // A failed undo is retried after its task has ended. These are read in the order in which it passes through them.
  const busy: { taskId?: string | undefined }[] = (
    await allPages((paging) => api.alerts.list({ ...paging, status: 'open' }))
  ).filter(isForOperator);
  for (const status of ['ready', 'sending', 'unknown'] as const) {
    busy.push(...(await allPages((paging) => api.operations.list({ ...paging, status }))));
  }
  return ids.filter((id) => busy.some(({ taskId }) => taskId === id));
}

/** Those of the tasks that have not ended, or still have an alert or an operation open. */
export async function unfinished(api: Api, ids: readonly string[]): Promise<string[]> {
  const open = await look(api, ids);
  // An operation that moved between two lists of the first look shows in the second.
  return open.length > 0 ? open : look(api, ids);
}

export async function readPalier(api: Api): Promise<Required<Pick<Evidence, 'tasks' | 'palier'>>> {
  return {
    tasks: await allPages(api.tasks.list),
    palier: {
      operations: await allPages(api.operations.list),
      approvals: await allPages(api.approvals.list),
      grants: await allPages(api.grants.list),
      journal: await allPages(api.journal.show),
      verification: await api.journal.verify({}),
    },
  };
}
