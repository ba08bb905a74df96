import type { Agent, DecideContext } from '../config/agent.ts';
import type { CheckedDecision } from '../domain/decision.ts';
import { checkDecision } from './check-decision.ts';
import { createModelRehearsal } from './models/rehearsal.ts';

/** Asks an agent for the decisions of one made-up task, in order, and checks them as a real task does. It runs no tool. */
export function createRehearsal(agent: Agent): (context: DecideContext) => Promise<CheckedDecision> {
  return agent.model
    ? createModelRehearsal(agent)
    : async (context) => checkDecision(agent, await agent.decide(context));
}
