import { randomUUID } from 'node:crypto';
import { teamTools } from '../../index.ts';
import { taskHandle } from './rig.ts';
import { call } from './world.ts';

export const allTeamTools = (agents) => [
  teamTools.delegate({ agents }),
  teamTools.waitForTasks(),
  teamTools.listTasks(),
  teamTools.sendMessage(),
  teamTools.waitForMessage(),
];

/** A script that goes by its steps alone, whatever mail comes. A decision may be a function of the context. */
export const bySteps =
  (...decisions) =>
  (context) => {
    const decision = decisions[context.steps.length] ?? { done: 'finished' };
    return typeof decision === 'function' ? decision(context) : decision;
  };

export const delegate = (name, fields = {}) =>
  call('delegate', { agent: 'clerk', objective: `Be ${name}`, name, ...fields });
export const send = (to, message) => call('send_message', { to, message });
export const waitForTasks = call('wait_for_tasks');

const entryOf = (given) => (Array.isArray(given) || typeof given === 'function' ? { script: given } : given);

/** Scripts for tasks that do not exist yet, under a fresh ID, by their path below it. */
function enterAll(world, rig, id, members) {
  const handles: any = {};
  for (const [name, given] of Object.entries(members)) {
    const { script, hooks = {} } = entryOf(given);
    const taskId = name === 'lead' ? id : `${id}/${name}`;
    handles[name] = taskHandle(
      rig,
      taskId,
      world.enter(taskId, Array.isArray(script) ? bySteps(...script) : script, hooks),
    );
  }
  return handles;
}

/** Starts `lead`. The other members are those that it, or they, delegate to. */
export async function startTeam(world, rig, members, request = {}) {
  const id = `team-${randomUUID()}`;
  const handles = enterAll(world, rig, id, members);
  await rig.starter.tasks.start({ id, agent: 'clerk', objective: 'Lead the work', useCase: 'auto', ...request });
  return handles;
}

/** Starts the members as a plan. Each may have `after`, and any other field of a task. */
export async function startPlan(world, rig, members) {
  const id = `plan-${randomUUID()}`;
  const handles = enterAll(world, rig, id, members);
  const tasks = Object.entries(members).map(([name, given]) => {
    const { script: _script, hooks: _hooks, ...fields } = entryOf(given);
    return { id: name, agent: 'clerk', objective: `Be ${name}`, useCase: 'auto', ...fields };
  });
  await rig.starter.plans.run({ id, tasks });
  return { ...handles, plan: { id, tasks } };
}

/** The three ways in which tasks work together, each with two members: `a`, and `b` who comes with or after it. */
export const ARRANGEMENTS = {
  'sub-agents': (world, rig, a, b) =>
    startTeam(world, rig, { lead: [delegate('b'), delegate('a'), waitForTasks], a, b }),
  'a task list': (world, rig, a, b) => startPlan(world, rig, { a, b: { ...entryOf(b), after: ['a'] } }),
  peers: (world, rig, a, b) => startPlan(world, rig, { a, b }),
};

export const alertsOf = async (rig, task) =>
  (await rig.admin.alerts.list({ limit: 1000 })).items
    .filter(({ taskId }) => taskId === task.id)
    .map(({ kind }) => kind);
