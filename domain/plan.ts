import { PalierError } from './errors.ts';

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
