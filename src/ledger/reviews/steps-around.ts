import type { PastStep } from '../../domain/decision.ts';
import type { Origin, TaskChange } from '../task/change.ts';

const MAY_HAVE_HAPPENED = ['executing', 'unknown', 'executed', 'verified', 'failed', 'compensation_failed'];

/**
 * The steps among which a draft is judged: those before it, then every write that its task has made or had applied
 * since. Without those, a rule against a second payment would let each of two drafts through.
 */
export async function stepsAround({ ledger, tx, task: own }: TaskChange, { task, seq }: Origin): Promise<PastStep[]> {
  const applied = await tx
    .selectFrom('reviews')
    .innerJoin('tasks', 'tasks.id', 'reviews.appliedAs')
    .selectAll('tasks')
    .where('reviews.taskId', '=', task.id)
    .where('tasks.id', '!=', own.id)
    .orderBy('tasks.position')
    .execute();
  const steps: PastStep[] = [];
  for (const each of [task, ...applied])
    steps.push(...(await ledger.history.read(tx, each.id, each.revision, each.stepCount)));
  return steps.filter(({ status }, at) => at < seq || MAY_HAVE_HAPPENED.includes(status));
}
