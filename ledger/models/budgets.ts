import type { TaskChange } from '../tasks/change.ts';

const DAY_MS = 86_400_000;

/** There is no upper bound in time, so a worker whose clock is behind misses none. */
async function usedToday({ tx, task, now }: TaskChange): Promise<number> {
  const { tokens } = await tx
    .selectFrom('modelCalls')
    .select(({ fn }) => fn.sum<number | string | null>('tokens').as('tokens'))
    .where('identity', '=', task.identity)
    .where('createdAt', '>=', now - (now % DAY_MS))
    .executeTakeFirstOrThrow();
  // PostgreSQL gives a sum of 64-bit integers as text.
  return Number(tokens ?? 0);
}

/** Why the model may not be called, if a budget is used up. */
export async function spentBudget(change: TaskChange, usedByTask: number): Promise<string | undefined> {
  const { tokensPerTask, tokensPerDay } = change.agent.limits;
  if (tokensPerTask !== undefined && usedByTask >= tokensPerTask)
    return `The task has used ${usedByTask} of its ${tokensPerTask} tokens. Raise limits.tokensPerTask, restart the workers and resume it.`;
  if (tokensPerDay === undefined) return undefined;
  const used = await usedToday(change);
  if (used < tokensPerDay) return undefined;
  return `${change.task.identity} has used ${used} of its ${tokensPerDay} tokens for the day. Resume the task after 00:00 UTC, or raise limits.tokensPerDay.`;
}
