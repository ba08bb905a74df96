import { LIMITS } from '../../domain/limits.ts';
import type { TeamInput } from '../../domain/teams.ts';
import { agentName, hasEnded } from '../../domain/words.ts';
import { unreadFrom } from '../messages/messages.ts';
import { DAMAGED } from '../payloads.ts';
import type { TaskRow } from '../store/tables.ts';
import type { TaskChange } from '../tasks/change.ts';
import { addAwaits, circleThrough } from './awaits.ts';
import { readAtGates, readTasks } from './gate.ts';
import { childrenOf, quoteFrom, resultsOf } from './results.ts';
import { deadlock, type Progress, type TeamTool, teammatesNamed } from './tool.ts';

const LISTED_OBJECTIVE_LENGTH = 200;

/** Mail ends the wait too, since its sender may be one of the tasks that are waited for. */
async function resultsIfDue(change: TaskChange, tasks: readonly TaskRow[]): Promise<Progress | undefined> {
  const allEnded = tasks.every(({ status }) => hasEnded(status));
  if (!allEnded && (await unreadFrom(change)).length === 0) return undefined;
  if (tasks.some(({ status, hasShadowed }) => hasEnded(status) && hasShadowed)) change.task.hasShadowed = 1;
  return { output: { allEnded, tasks: await resultsOf(change, tasks) } };
}

export const waitForTasks: TeamTool<TeamInput<'wait_for_tasks'>> = {
  async start(change, step, input) {
    const named = input.tasks ? await teammatesNamed(change, input.tasks) : await childrenOf(change);
    if ('error' in named) return named;
    const ids = named.map(({ id }) => id);
    const circle = await circleThrough(change, ids, 'end', 'act');
    const due = await resultsIfDue(change, await readAtGates(change, ids));
    if (due) return due;
    if (circle) return deadlock(change, step, circle);
    await addAwaits(change, ids, 'end', step.id);
    return {};
  },

  async poll(change, step) {
    const awaited = change.tx
      .selectFrom('awaits')
      .select('onId')
      .where('taskId', '=', step.taskId)
      .where('stepId', '=', step.id);
    const ids = (await awaited.orderBy('position').execute()).map(({ onId }) => onId);
    return (await resultsIfDue(change, await readTasks(change, ids))) ?? {};
  },
};

export const listTasks: TeamTool<TeamInput<'list_tasks'>> = {
  async start(change) {
    const { tx, task } = change;
    const rows = await tx
      .selectFrom('tasks')
      .selectAll()
      .where('teamId', '=', task.teamId)
      .orderBy('position')
      .limit(LIMITS.pageSize)
      .execute();
    const edges = await tx
      .selectFrom('awaits')
      .select(['taskId', 'onId'])
      .where(
        'taskId',
        'in',
        rows.map(({ id }) => id),
      )
      .where('stepId', 'is', null)
      .orderBy('position')
      .execute();

    const tasks = [];
    for (const row of rows) {
      const objective = change.mask(
        (await quoteFrom(change, row, row.objectiveRef))?.toString() ?? DAMAGED,
        LISTED_OBJECTIVE_LENGTH,
      );
      const after = edges.filter(({ taskId }) => taskId === row.id).map(({ onId }) => onId);
      const status = row.id === task.id ? 'running' : row.status;
      tasks.push({
        taskId: row.id,
        agent: agentName(row),
        status,
        objective,
        parentId: row.parentId,
        after,
        errorCode: row.errorCode,
      });
    }
    return { output: { tasks } };
  },
};
