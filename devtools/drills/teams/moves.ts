// The agents, tools and decisions that the scripts of the team scenarios are made of.
import type { Decision } from '../../../domain/decision.ts';
import { toolName } from '../kinds.ts';
import type { AgentScript } from './model.ts';

/** Two versions of one agent. The first decides in local activities, the second in ordinary ones. */
export const MEMBER = 'member';
export const FIRST = 'member@1';
export const SECOND = 'member@2';
/** An agent whose limits let it exchange mail for as long as it likes. */
export const PEER = 'peer@1';

/** The target does not deduplicate this write, and no person is needed to settle it. */
export const WRITE_KIND = 'settle';
export const WRITE = toolName(WRITE_KIND, true);

/** The read that always fails, and its code. */
export const REFUSAL = { tool: 'search', code: 'quota_exhausted' };

export const DONE: Decision = { done: 'Finished' };
export const WAIT_FOR_TASKS: Decision = { call: 'wait_for_tasks' };

export function look(input: object): Decision {
  return { call: 'look', input };
}

export function write(taskId: string): Decision {
  return { call: WRITE, input: { ref: `entries/${taskId}`, amount: 1 } };
}

export function send(to: string, message: string): Decision {
  return { call: 'send_message', input: { to, message } };
}

export function delegate(name: string, fields: object = {}): Decision {
  return { call: 'delegate', input: { agent: FIRST, objective: 'Play your part', name, ...fields } };
}

/** One move for each step. The last is made again if the agent is asked again. */
export function inTurn(...moves: (Decision | AgentScript)[]): AgentScript {
  return (prompt) => {
    const move = moves[Math.min(prompt.steps.length, moves.length - 1)] ?? DONE;
    return typeof move === 'function' ? move(prompt) : move;
  };
}
