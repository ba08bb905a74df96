import { sql } from 'kysely';
import type { Db } from '../store/engine.ts';

/** The drafts that stand in their temporary place: written by a `draft` tool, and not undone. */
export function standingDrafts(db: Db) {
  // A draft is an orphan from when its agent was suspended, or its task and all that could use it had ended, unless a
  // reviewer has accepted it.
  const orphanedAt = sql<number | null>`case
    when reviews.status in ('correct', 'corrected') then null
    when tasks.status in ('completed', 'shadowed', 'failed', 'cancelled')
      and not exists (select 1 from tasks mate where mate.team_id = tasks.team_id and mate.ending is null)
      and not exists (select 1 from awaits join tasks heir on heir.id = awaits.task_id where awaits.on_id = tasks.id and heir.ending is null)
      then (select max(mate.updated_at) from tasks mate where mate.team_id = tasks.team_id)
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
