import { z } from 'zod';
import { validate } from '../domain/errors.ts';
import type { AgentLimits } from '../domain/manifest.ts';
import { type Agent, defineAgent, type TypedAgent } from './agent.ts';
import { ToolShape } from './tool.ts';

export interface WorkflowAgent extends Pick<Agent, 'identity' | 'version' | 'owner' | 'tools' | 'useCases'> {
  limits?: Partial<Pick<AgentLimits, 'deadlineMs' | 'suspendedMs' | 'maxOpenTasks'>>;
}

/** `defineAgent` checks the fields that any agent has. */
const later = z.unknown().optional();

const Shape = z.strictObject({
  ...{ identity: later, version: later, owner: later, useCases: later },
  tools: z.array(ToolShape.refine((tool) => !tool.builtIn, 'is a team tool, which a workflow agent cannot have')),
  limits: z.strictObject({ deadlineMs: later, suspendedMs: later, maxOpenTasks: later }).optional(),
});

/** Declares the tools that your own workflows may call with `governedCall`, and the identity that earns their grants. */
export function defineWorkflowAgent(agent: WorkflowAgent): TypedAgent<never, never, never, never> {
  validate(Shape, agent, `Agent ${JSON.stringify(agent?.identity ?? '')}`, 'invalid_config');
  const handOver = `${agent.identity}@${agent.version} takes single calls, and cannot be asked.`;
  const defined: Agent = defineAgent({ ...agent, takesCalls: true, decide: () => ({ handOver }) });
  return defined;
}
