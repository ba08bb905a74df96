import { LIMITS } from './limits.ts';
import type { Api } from './routes.ts';
import type { ShowTask, Task } from './tasks.ts';

/** Fetches the steps, messages and failed children that did not fit `first`, which is the answer for `range`. */
export async function withAllPages(
  first: Task,
  show: (range: Partial<ShowTask>) => Promise<Task>,
  { fromStep = 0, maxSteps = Infinity, fromMessage = 0, fromFailedChild = 0 }: Partial<ShowTask> = {},
): Promise<Task> {
  const task = { ...first };
  const lacksSteps = (): boolean => task.nextStep !== undefined && task.steps.length < maxSteps;
  while (lacksSteps() || (task.nextMessage ?? task.nextFailedChild) !== undefined) {
    const page = await show({
      fromStep: fromStep + task.steps.length,
      maxSteps: Math.min(maxSteps - task.steps.length, LIMITS.pageSize),
      fromMessage: fromMessage + task.messages.length,
      fromFailedChild: fromFailedChild + (task.failedChildren?.length ?? 0),
    });
    const { nextStep, nextMessage, nextFailedChild } = page;
    task.steps = task.steps.concat(page.steps);
    task.messages = task.messages.concat(page.messages);
    task.failedChildren = task.failedChildren?.concat(page.failedChildren ?? []);
    Object.assign(task, { nextStep, nextMessage, nextFailedChild });
  }
  return task;
}

/** The route gives a page of tasks, each with a page of steps. This follows both. */
export async function wholeTree(api: Api, id: string, limit?: number): Promise<Task[]> {
  const tree: Task[] = [];
  let cursor: string | undefined;
  do {
    const page = await api.tasks.tree(id, { limit, cursor });
    for (const task of page.items) tree.push(await withAllPages(task, (range) => api.tasks.show(task.id, range)));
    cursor = page.next ?? undefined;
  } while (cursor !== undefined);
  return tree;
}
