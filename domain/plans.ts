import { z } from 'zod';
import { PalierError } from './errors.ts';
import { LIMITS } from './limits.ts';
import { create } from './route.ts';
import { StartTask, TaskSummary } from './tasks.ts';
import { Name, TaskId } from './words.ts';

interface Node {
  id: string;
  after?: string[] | undefined;
}

/** A plan's tasks with each after its prerequisites. A name used twice, or a cycle, is refused by name. */
export function inOrder<Task extends Node>(tasks: readonly Task[]): Task[] {
  const byName = new Map<string, Task>();
  for (const task of tasks) {
    if (byName.has(task.id)) throw new PalierError('invalid_plan', `The plan has two tasks named ${task.id}.`);
    byName.set(task.id, task);
  }

  const ordered = new Set<Task>();
  const visit = (task: Task, path: string[]): void => {
    if (ordered.has(task)) return;
    if (path.includes(task.id)) {
      const cycle = [...path.slice(path.indexOf(task.id)), task.id].join(' after ');
      throw new PalierError('invalid_plan', `The plan has a cycle: ${cycle}.`);
    }
    for (const name of task.after ?? []) {
      const prerequisite = byName.get(name);
      if (prerequisite) visit(prerequisite, [...path, task.id]);
    }
    ordered.add(task);
  };
  for (const task of tasks) visit(task, []);
  return [...ordered];
}

export const RunPlan = z.strictObject({
  id: TaskId.optional(),
  tasks: z
    .array(StartTask.extend({ id: Name }))
    .min(1)
    .max(LIMITS.planTasks),
});
export type RunPlan = z.output<typeof RunPlan>;

const StartedPlan = z.object({ id: z.string(), tasks: z.array(TaskSummary) });

// biome-ignore format: one route a line reads as the table that it is
export const planRoutes = {
  run: create('/v1/plans', ['starter'], 'Start a whole graph of tasks, or none of it', RunPlan, StartedPlan),
};
