import { z } from 'zod';
import { validate } from '../domain/errors.ts';
import { TEAM_INPUTS, type TeamToolName } from '../domain/teams.ts';
import { AgentName } from '../domain/words.ts';
import type { NamedTool } from './tool.ts';

function builtIn<Name extends TeamToolName>(
  name: Name,
  description: string,
  input: z.ZodType = TEAM_INPUTS[name],
  agents: string[] = [],
): NamedTool<Name> {
  const run = (): never => {
    throw new Error(`${name} is carried out by Palier, in the transaction that judges it.`);
  };
  return { name, description, input, effect: 'read', builtIn: { agents }, run };
}

const Delegation = z.strictObject({ agents: z.array(AgentName).min(1) });

/** Tools that Palier carries out itself. They change nothing outside it, so they need the policy and no grant. */
export const teamTools = {
  /** Starts a child task of one of `agents`, which may first wait for other tasks of the team. */
  delegate(options: { agents: string[] }): NamedTool<'delegate'> {
    const { agents } = validate(Delegation, options, 'teamTools.delegate', 'invalid_config');
    const description = 'Give an objective to another agent, as a task of its own. It runs alongside this one.';
    return builtIn('delegate', description, TEAM_INPUTS.delegate.extend({ agent: z.enum(agents) }), agents);
  },
  waitForTasks: (): NamedTool<'wait_for_tasks'> =>
    builtIn('wait_for_tasks', 'Wait until tasks of the team have ended, or a message comes, and get their results.'),
  listTasks: (): NamedTool<'list_tasks'> =>
    builtIn('list_tasks', "List the team's tasks, with their status and what each waits for."),
  sendMessage: (): NamedTool<'send_message'> =>
    builtIn('send_message', 'Send a message to another task. You are told if it is not taken in.'),
  waitForMessage: (): NamedTool<'wait_for_message'> => builtIn('wait_for_message', 'Wait until a message comes.'),
};
