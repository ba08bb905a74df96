import { sql } from 'kysely';
import type { Db } from '../../store/engine.ts';

/** The drafts that stand in their temporary place: written by a `draft` tool, and not undone. */
export function standingDrafts(db: Db) {
  // A draft is an orphan from when its task ended or its agent was suspended, unless a reviewer has accepted it.
  const orphanedAt = sql<number | null>`case
    when reviews.status in ('correct', 'corrected') then null
    when tasks.status in ('completed', 'shadowed', 'failed', 'cancelled') then tasks.updated_at
    else (select min(suspended_at) from agent_suspensions where agent in (tasks.identity, tasks.identity || '@' || tasks.version))
  end`;
  const drafts = db
    .selectFrom('steps')
    .innerJoin('operations', 'operations.id', 'steps.id')
    .innerJoin('tasks', 'tasks.id', 'steps.taskId')
    .leftJoin('reviews', 'reviews.id', 'steps.id')
    .select(['steps.id', 'steps.taskId', 'steps.fingerprint', 'steps.tool', 'steps.inputRef', 'steps.outputRef'])
    .select(['operations.position', 'operations.createdAt', 'tasks.status as taskStatus', 'reviews.status as review'])
    .select(orphanedAt.as('orphanedAt'))
    .where('steps.effect', '=', sql.lit('draft'))
    .where('steps.status', 'in', ['executed', 'verified']);
  return { drafts, orphanedAt };
}

export type DraftRow = Awaited<ReturnType<ReturnType<typeof standingDrafts>['drafts']['executeTakeFirstOrThrow']>>;

/** The orphans since `before` or earlier, but for those whose task is in the middle of a call. */
export function removableDrafts(db: Db, before: number) {
  const { drafts, orphanedAt } = standingDrafts(db);
  return drafts
    .where(orphanedAt, '<=', before)
    .where('tasks.prunedAt', 'is', null)
    .where(sql<boolean>`not exists (select 1 from steps busy where busy.task_id = tasks.id and busy.is_open = 1)`);
}
