import { z } from 'zod';
import { defineAgent, defineTool } from '../../index.ts';

export const TIERS = ['shadow', 'draft', 'approval', 'auto'];

export const Input = z.object({
  ref: z.string().default('orders/1'),
  amount: z.number().default(10),
  pin: z.string().optional(),
});

/**
 * Scripted agents and observed tools. Each task has its own script, and may replace any function of any tool with
 * `hooks: { 'pay.run': … }`.
 */
export function createWorld() {
  const tasks = new Map();

  const hook = (name, usual) => (input, context) => {
    const task = tasks.get(context.task.id);
    task.calls.push({ name, input, ...context });
    const nth = task.calls.filter((call) => call.name === name).length;
    return (task.hooks[name] ?? usual)(input, context, nth);
  };

  function tool(name, effect, { lookup, verify, preview, undo = {}, ...declared } = {}) {
    const { lookup: undoLookup, ...undoDeclared } = undo;
    const notFound = () => ({ found: false });
    const compensate = {
      run: hook(`${name}.undo`, () => {}),
      lookup: undoLookup ? hook(`${name}.undo.lookup`, notFound) : undefined,
      ...undoDeclared,
    };
    return defineTool({
      name,
      effect,
      input: Input,
      secrets: ['pin'],
      resource: (input) => input.ref,
      // The tests of a file share a store and a default resource, and some leave a write unsettled for good.
      concurrent: effect === 'read' ? undefined : true,
      amount: (input) => input.amount,
      facts: hook(`${name}.facts`, () => ({ status: 'open' })),
      run: hook(`${name}.run`, () => ({ id: 'made' })),
      lookup: lookup ? hook(`${name}.lookup`, notFound) : undefined,
      verify: verify ? hook(`${name}.verify`, () => true) : undefined,
      preview: preview ? hook(`${name}.preview`, (input) => ({ after: input.amount })) : undefined,
      compensate: effect === 'draft' || effect === 'reversible' ? compensate : undefined,
      ...declared,
    });
  }

  /** A script is a list of decisions, one for each step or message so far, or a `decide` of its own. */
  function decide(context) {
    const task = tasks.get(context.task.id);
    task.seen.push(context);
    if (typeof task.script === 'function') return task.script(context);
    const made = context.steps.filter((step) => step.editedFrom === undefined).length + context.messages.length;
    return task.script[made] ?? { done: 'finished' };
  }

  const usualTools = () => [
    tool('look', 'read'),
    tool('note', 'draft', { preview: true }),
    tool('move', 'reversible', { preview: true, verify: true }),
    tool('pay', 'irreversible', { preview: true, verify: true }),
  ];

  const agent = (fields = {}) =>
    defineAgent({
      identity: 'clerk',
      version: '1',
      owner: 'lead',
      useCases: TIERS,
      tools: usualTools(),
      decide,
      ...fields,
    });

  function enter(id, script, hooks) {
    const task = { script, hooks, calls: [], seen: [] };
    tasks.set(id, task);
    return task;
  }

  return { tool, usualTools, agent, enter };
}

export const call = (name, input = {}) => ({ call: name, input });
