import type { Approval } from '../../domain/approvals.ts';
import type { Task } from '../../domain/tasks.ts';
import type { TaskError } from '../../domain/teams.ts';
import { agentName } from '../../domain/words.ts';
import type { Ledger } from '../ledger.ts';
import type { TaskRow } from '../store/tables.ts';
import { ancestorIdsOf } from '../teams/family.ts';
import { loadViewer, taskErrorOf } from '../viewer.ts';

async function failedChildrenOf(ledger: Ledger, task: TaskRow): Promise<Task['failedChildren']> {
  if (task.childCount === 0) return undefined;
  const failed = await ledger.store.db
    .selectFrom('children')
    .innerJoin('tasks', 'tasks.id', 'children.childId')
    .select(['id', 'status', 'errorCode', 'errorRef', 'isAccepted'])
    .where('children.parentId', '=', task.id)
    .where('status', 'in', ['failed', 'cancelled'])
    .orderBy('stepSeq')
    .execute();
  const viewer = await loadViewer(
    ledger,
    failed.map(({ id }) => id),
    failed.map(({ errorRef }) => errorRef),
  );
  return failed.map(({ id, status, errorCode, errorRef, isAccepted }) => {
    return {
      taskId: id,
      status,
      error: taskErrorOf({ id, errorCode, errorRef }, viewer) as TaskError,
      accepted: isAccepted === 1,
    };
  });
}

export async function relativesOf(ledger: Ledger, task: TaskRow): Promise<Pick<Task, 'after' | 'failedChildren'>> {
  const prerequisites = ledger.store.db
    .selectFrom('awaits')
    .select('onId')
    .where('taskId', '=', task.id)
    .where('stepId', 'is', null);
  const after = task.onPrerequisiteFailure
    ? (await prerequisites.orderBy('position').execute()).map(({ onId }) => onId)
    : undefined;
  return { after, failedChildren: await failedChildrenOf(ledger, task) };
}

/** Gives the ancestry of any of these tasks. */
export async function loadAncestries(
  ledger: Ledger,
  tasks: readonly Pick<TaskRow, 'ancestors'>[],
): Promise<(task: Pick<TaskRow, 'ancestors'>) => Approval['ancestry']> {
  const ids = [...new Set(tasks.flatMap(ancestorIdsOf))];
  const rows =
    ids.length > 0 ? await ledger.store.db.selectFrom('tasks').selectAll().where('id', 'in', ids).execute() : [];
  const viewer = await loadViewer(
    ledger,
    ids,
    rows.map(({ objectiveRef }) => objectiveRef),
  );
  const byId = new Map(
    rows.map((row) => [
      row.id,
      { taskId: row.id, agent: agentName(row), objective: viewer.text(row.id, row.objectiveRef) ?? '' },
    ]),
  );
  return (task) => ancestorIdsOf(task).flatMap((id) => byId.get(id) ?? []);
}
