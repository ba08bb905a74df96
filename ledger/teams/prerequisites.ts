import type { TaskResult } from '../../domain/teams.ts';
import { isFailure } from '../../domain/teams.ts';
import { hasEnded } from '../../domain/words.ts';
import { unlessDamaged } from '../payloads.ts';
import type { TaskRow } from '../store/tables.ts';
import type { TaskChange } from '../tasks/change.ts';
import { failOver } from '../tasks/ending.ts';
import { prerequisitesOf, resultOf } from './results.ts';

/** One whose output is damaged has not failed. That shows when the agent is to read it. */
async function firstFailed(change: TaskChange, prerequisites: readonly TaskRow[]): Promise<TaskResult | undefined> {
  for (const prerequisite of prerequisites) {
    const result = await unlessDamaged(() => resultOf(change, prerequisite));
    if (result && isFailure(result.status)) return result;
  }
  return undefined;
}

/** Unblocks a task whose prerequisites have ended, or fails it with the first that failed. */
export async function applyPrerequisites(change: TaskChange): Promise<void> {
  const { task } = change;
  if (task.sleep !== 'blocked' || task.ending) return;
  const prerequisites = await prerequisitesOf(change);
  const failed = await firstFailed(change, prerequisites);
  if (failed && task.onPrerequisiteFailure === 'fail') {
    return failOver(change, failed, 'prerequisite', 'prerequisite_failed');
  }
  if (!prerequisites.every(({ status }) => hasEnded(status))) return;

  // What was only recorded has not happened, so nothing real may be built on it.
  if (prerequisites.some(({ hasShadowed }) => hasShadowed)) {
    task.inShadow = 1;
    task.hasShadowed = 1;
  }
  task.sleep = 'unblocked';
  change.note('task.unblocked', { after: prerequisites.map(({ id }) => id), inShadow: task.inShadow === 1 });
}

/** Only the task's own workflow calls this, so it shows that the wake-up arrived. */
export function acknowledgeWake(change: TaskChange): void {
  if (change.task.sleep !== 'unblocked') return;
  change.task.sleep = null;
  change.note('task.woken');
}
