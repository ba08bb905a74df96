import type { Agent, DecideContext } from '../config/agent.ts';
import { createModelRehearsal } from './models/rehearsal.ts';

/** Asks an agent for the decisions of one made-up task, in order. It stores nothing and runs no tool. */
export function createRehearsal(agent: Agent): (context: DecideContext) => Promise<unknown> {
  return agent.model ? createModelRehearsal(agent) : async (context) => agent.decide(context);
}
