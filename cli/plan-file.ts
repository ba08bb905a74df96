import { readTextFile } from '../config/files.ts';
import { isPalierError } from '../domain/errors.ts';
import { inOrder } from '../domain/plan.ts';
import { RunPlan } from '../domain/requests.ts';
import { SourceFile } from '../policies/source-file.ts';

/** Points at the first task that repeats a name or closes a cycle. */
function checkGraph(source: SourceFile, tasks: RunPlan['tasks']): void {
  for (const at of tasks.keys()) {
    try {
      inOrder(tasks.slice(0, at + 1));
    } catch (error) {
      if (!isPalierError(error)) throw error;
      source.error(['tasks', at], error.message);
      return;
    }
  }
}

/** Reads a plan from YAML or JSON. Whether its agents and outside prerequisites exist is for the server to say. */
export async function readPlanFile(file: string): Promise<RunPlan> {
  const source = new SourceFile(await readTextFile(file), file);
  const value = source.read();
  const plan = value === undefined ? undefined : source.validate(RunPlan, value);
  if (plan) checkGraph(source, plan.tasks);
  source.throwIfInvalid('invalid_plan');
  if (!plan) throw new Error(`${file} gave neither a plan nor an error.`);
  return plan;
}
