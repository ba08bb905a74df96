import { z } from 'zod';
import { LIMITS } from '../../domain/limits.ts';
import { Paging } from '../../domain/route.ts';
import type { Api } from '../../domain/routes.ts';
import type { Task } from '../../domain/tasks.ts';
import { AwaitTask, StartTask, taskRoutes } from '../../domain/tasks.ts';
import { hasEnded } from '../../domain/words.ts';
import { switchFlag } from '../fields.ts';
import { brief, toSeconds } from '../layout.ts';
import { command } from '../route-command.ts';
import { treeView, taskView as view } from '../task-views.ts';

const POLL_MS = 30_000;

const Waiting = z.strictObject({
  until: AwaitTask.shape.until,
  timeoutMs: z.int().nonnegative().optional().describe('give up after this long (default: never)'),
});
type Waiting = z.output<typeof Waiting>;

function isReached({ status }: Task, until: Waiting['until']): boolean {
  return hasEnded(status) || (until === 'paused' && status !== 'running' && status !== 'blocked');
}

/** The route answers within a minute, so a longer wait asks again. */
export async function waitFor(
  api: Api,
  id: string,
  { until, timeoutMs = Number.POSITIVE_INFINITY }: Waiting,
): Promise<Task> {
  const giveUpAt = Date.now() + timeoutMs;
  for (;;) {
    const task = await api.tasks.wait(id, { until, timeoutMs: Math.max(0, Math.min(POLL_MS, giveUpAt - Date.now())) });
    if (isReached(task, until) || Date.now() >= giveUpAt) return task;
  }
}

function waitFailure(task: Task, { until }: Waiting): string | false {
  if (task.status === 'failed') return `The task failed (${task.error?.code}).`;
  if (task.status === 'cancelled') return 'The task was cancelled.';
  return !isReached(task, until) && `The time ran out, and the task is still ${task.status}.`;
}

/** The route gives a page of tasks, each with a page of steps. This follows both. */
async function wholeTree(api: Api, id: string, limit: number): Promise<Task[]> {
  const tree: Task[] = [];
  let cursor: string | undefined;
  do {
    const page = await api.tasks.tree(id, { limit, cursor });
    tree.push(...page.items);
    cursor = page.next ?? undefined;
  } while (cursor !== undefined);
  for (const task of tree) {
    for (let fromStep = task.steps.length; fromStep < task.stepCount; fromStep += LIMITS.pageSize)
      task.steps.push(...(await api.tasks.show(task.id, { fromStep })).steps);
  }
  return tree;
}

export const taskCommands = [
  command(taskRoutes.start, {
    fields: StartTask.extend({ wait: switchFlag('wait until the task needs a person or has ended') }),
    positional: ['agent', 'objective'],
    async run({ api, fields: { wait, ...request } }) {
      const task = await (await api()).tasks.start(request);
      return wait ? waitFor(await api(), task.id, { until: 'paused' }) : task;
    },
    view,
    failure: (task, { wait = false }) => wait && waitFailure(task, { until: 'paused' }),
  }),
  command(taskRoutes.list, {
    columns: {
      id: (task) => task.id,
      status: (task) => task.status,
      agent: (task) => task.agent,
      steps: (task) => task.stepCount,
      started: (task) => toSeconds(task.createdAt),
      objective: (task) => brief(task.objective),
    },
  }),
  command(taskRoutes.show, { view }),
  command(taskRoutes.tree, {
    fields: Paging.pick({ limit: true }),
    run: async ({ api, id, fields }) => ({ items: await wholeTree(await api(), id, fields.limit), next: null }),
    view: ({ items }) => treeView(items),
  }),
  command(taskRoutes.wait, {
    summary: 'Show a task once it needs a person or has ended',
    fields: Waiting,
    run: async ({ api, id, fields }) => waitFor(await api(), id, fields),
    view,
    failure: waitFailure,
  }),
  command(taskRoutes.cancel, { view }),
  command(taskRoutes.suspend, { view }),
  command(taskRoutes.resume, { view }),
  command(taskRoutes.relaunch, { positional: ['agent'], view }),
  command(taskRoutes.reply, { positional: ['message'], view }),
  command(taskRoutes.complete, { view }),
];
