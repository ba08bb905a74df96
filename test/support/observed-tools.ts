import { defineTool } from '../../index.ts';
import { Input } from './world.ts';

/** Tools for tasks that have no script, as an outside agent's. `behaviours` go by a function's name and the input's `ref`. */
export function observedTools() {
  const runs = [];
  const behaviours = new Map();
  const observed = (name) => async (input, context) => {
    runs.push({ name, input, taskId: context.task.id });
    return (await behaviours.get(`${name} ${input.ref}`)?.(input)) ?? input;
  };
  const tool = (name, effect, more = {}) =>
    defineTool({ name, effect, input: Input, secrets: ['pin'], run: observed(name), ...more });
  return { runs, behaviours, observed, tool };
}
