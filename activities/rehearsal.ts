import type { Agent, DecideContext } from '../config/agent.ts';
import { checkDecision } from '../config/decision.ts';
import type { CheckedDecision } from '../domain/decision.ts';
import { createModelRehearsal } from '../integrations/models/rehearsal.ts';

/** Asks an agent for the decisions of one made-up task, in order, and checks them as a real task does. It runs no tool. */
export function createRehearsal(agent: Agent): (context: DecideContext) => Promise<CheckedDecision> {
  return agent.model
    ? createModelRehearsal(agent)
    : async (context) => checkDecision(agent, await agent.decide(context));
}
