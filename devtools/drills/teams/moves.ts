import type { Decision } from '../../../domain/decision.ts';
import type { AgentScript } from './model.ts';
import { FIRST, WRITE } from './names.ts';

// What the scripts of the team scenarios are made of.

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
