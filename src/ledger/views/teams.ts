import { PalierError } from '../../domain/errors.ts';
import type { Paging } from '../../domain/requests.ts';
import type { Page, Task } from '../../domain/views.ts';
import type { Ledger } from '../ledger.ts';
import { ancestorIdsOf } from '../team/family.ts';
import { fetchPage, inScope, type Scope } from './paging.ts';
import { showTask } from './tasks.ts';

/** A task and its descendants, or a plan's tasks and theirs, each with its steps. A parent comes before its children. */
export async function showTree(ledger: Ledger, scope: Scope, id: string, paging: Paging): Promise<Page<Task>> {
  const visible = ledger.store.db
    .selectFrom('tasks')
    .select(['position', 'id', 'teamId', 'ancestors'])
    .where(inScope(scope));
  const root = await visible.where('id', '=', id).executeTakeFirst();
  const team = await fetchPage(visible.where('teamId', '=', root?.teamId ?? `plan:${id}`), 'tasks', 'asc', paging);
  if (team.items.length === 0 && paging.cursor === undefined)
    throw new PalierError('not_found', `There is no task or plan ${id}.`);

  const items: Task[] = [];
  for (const task of team.items) {
    if (!root || task.id === id || ancestorIdsOf(task).includes(id))
      items.push(await showTask(ledger, scope, task.id, { fromStep: 0, maxSteps: Number.MAX_SAFE_INTEGER }));
  }
  return { items, next: team.next };
}
