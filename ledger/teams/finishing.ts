import type { Json } from '../../domain/json.ts';
import { isFailure } from '../../domain/teams.ts';
import { hasEnded } from '../../domain/words.ts';
import { unreadFrom } from '../messages/messages.ts';
import type { TaskRow } from '../store/tables.ts';
import type { TaskChange } from '../tasks/change.ts';
import { endTask, failOver } from '../tasks/ending.ts';
import { holdOwnGate } from './gate.ts';
import { childrenOf, resultOf } from './results.ts';

function isOwedNews({ task }: TaskChange, children: readonly TaskRow[]): boolean {
  return task.mailDueAt !== null || children.some(({ status }) => !hasEnded(status));
}

export async function acceptFailures(change: TaskChange, failed: readonly TaskRow[]): Promise<void> {
  if (failed.length === 0) return;
  const childIds = failed.map(({ id }) => id);
  await change.tx.updateTable('children').set({ isAccepted: 1 }).where('childId', 'in', childIds).execute();
  change.note('child.failure_accepted', { childIds });
}

/**
 * The agent says that it is done. That stands only if nothing could still change its mind: unread mail, a message that
 * is not yet acknowledged, or a child at work. Otherwise the task waits for those, and the agent decides again.
 */
export async function finish(
  change: TaskChange,
  output: Json,
  accepted: readonly string[],
  sawChildAtWork: boolean,
): Promise<void> {
  const { task } = change;
  await holdOwnGate(change);
  const children = await childrenOf(change);
  if (sawChildAtWork || isOwedNews(change, children) || (await unreadFrom(change)).length > 0) {
    task.sleep = 'finishing';
    return change.note('task.finishing');
  }

  const failed = children.filter(({ status }) => isFailure(status));
  const ignored = failed.find(({ id }) => !accepted.some((name) => id === name || id === `${task.id}/${name}`));
  if (ignored) return failOver(change, await resultOf(change, ignored), 'child');
  await acceptFailures(change, failed);
  if (children.some(({ hasShadowed }) => hasShadowed)) task.hasShadowed = 1;
  endTask(change, { status: 'completed', output });
}

/** Lets a task that wanted to finish decide again, once there is news or none is owed. */
export async function applyFinishing(change: TaskChange): Promise<void> {
  if (change.task.sleep !== 'finishing') return;
  const hasNews = !isOwedNews(change, await childrenOf(change)) || (await unreadFrom(change)).length > 0;
  if (hasNews) change.task.sleep = null;
}
