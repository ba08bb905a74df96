import type { Json } from '../../domain/json.ts';
import type { TaskError, TaskResult } from '../../domain/teams.ts';
import { agentName, hasEnded } from '../../domain/words.ts';
import { DAMAGED, unlessDamaged } from '../payloads.ts';
import type { TaskRow } from '../store/tables.ts';
import type { TaskChange } from '../tasks/change.ts';

/** Repeats what another task holds. Damage to that task gives nothing, and does not hold this one up. */
export function quoteFrom(change: TaskChange, other: TaskRow, ref: string | null): Promise<Json | undefined> {
  return unlessDamaged(() => {
    change.learnSecretsOf(other);
    return change.quote(ref);
  });
}

export async function errorOf(change: TaskChange, failed: TaskRow): Promise<TaskError> {
  const error = (await quoteFrom(change, failed, failed.errorRef)) as TaskError | undefined;
  return { message: DAMAGED, retryable: false, ...error, code: String(failed.errorCode) };
}

/** Another task's result, for this task's agent. Its secrets come with it, so that they stay masked here too. */
export async function resultOf(change: TaskChange, other: TaskRow): Promise<TaskResult> {
  const result = { taskId: other.id, agent: agentName(other), status: other.status };
  if (!hasEnded(other.status)) return result;
  if (other.errorRef) return { ...result, error: await errorOf(change, other) };
  const recalled = change.tx
    .selectFrom('children')
    .select('childId')
    .where('childId', '=', other.id)
    .where('recall', 'is not', null);
  if (other.parentId && (await recalled.executeTakeFirst())) {
    const error = { code: 'undone', message: 'It had completed, and was undone with its parent.', retryable: false };
    return { ...result, status: 'cancelled', error };
  }
  change.learnSecretsOf(other);
  return { ...result, output: await change.open(other.outputRef) };
}

export async function resultsOf(change: TaskChange, others: readonly TaskRow[]): Promise<TaskResult[]> {
  const results: TaskResult[] = [];
  for (const other of others) results.push(await resultOf(change, other));
  return results;
}

export function childrenOf({ tx, task }: TaskChange): Promise<TaskRow[]> {
  if (task.childCount === 0) return Promise.resolve([]);
  return tx.selectFrom('tasks').selectAll().where('parentId', '=', task.id).orderBy('position').execute();
}

export function prerequisitesOf({ tx, task }: TaskChange): Promise<TaskRow[]> {
  if (task.onPrerequisiteFailure === null) return Promise.resolve([]);
  return tx
    .selectFrom('awaits')
    .innerJoin('tasks', 'tasks.id', 'awaits.onId')
    .selectAll('tasks')
    .where('awaits.taskId', '=', task.id)
    .where('awaits.stepId', 'is', null)
    .orderBy('awaits.position')
    .execute();
}
