import { z } from 'zod';
import { validate } from '../domain/errors.ts';
import type { AgentLimits, OutsideTerms } from '../domain/manifest.ts';
import { STATUS_TOOL } from '../domain/outside.ts';
import { DurationMs } from '../domain/words.ts';
import { type Agent, defineAgent, type TypedAgent } from './agent.ts';
import { type Tool, ToolShape } from './tool.ts';

export interface OutsideAgent
  extends Pick<Agent, 'identity' | 'version' | 'owner' | 'tools' | 'useCases'>,
    Partial<OutsideTerms> {
  limits?: Partial<Pick<AgentLimits, 'maxSteps' | 'maxRepeats' | 'deadlineMs' | 'suspendedMs' | 'maxOpenTasks'>>;
  /** Default: `keep`, since one task may hold a whole session's unrelated work. A cancellation undoes in any case. */
  onFailure?: 'undo' | 'keep';
}

const DEFAULT_TERMS: OutsideTerms = { idleMs: 15 * 60_000, resendWindowMs: 5 * 60_000 };

/** An MCP server names its own tools, and may be another Palier. `mcpTools` marks their inputs. */
function withFreeName(tool: Tool): Tool {
  const isClash = tool.name === STATUS_TOOL && String(tool.input.meta()?.$comment).startsWith('upstream ');
  return isClash ? { ...tool, name: `upstream_${STATUS_TOOL}` } : tool;
}

function whyUnfit(tool: Tool): string | undefined {
  if (tool.name === STATUS_TOOL) return `${STATUS_TOOL} is the name of Palier's own tool`;
  if (tool.builtIn) return `${tool.name} is a team tool, which an outside agent cannot have`;
  const { type = 'object' } = z.toJSONSchema(tool.input, { io: 'input', unrepresentable: 'any' });
  return type === 'object' ? undefined : `the input of ${tool.name} must be an object, as MCP demands`;
}

/** `defineAgent` checks the fields that any agent has. */
const later = z.unknown().optional();

const Shape = z.strictObject({
  ...{ identity: later, version: later, owner: later, useCases: later, onFailure: later },
  tools: z.array(ToolShape),
  limits: z
    .strictObject({ maxSteps: later, maxRepeats: later, deadlineMs: later, suspendedMs: later, maxOpenTasks: later })
    .optional(),
  idleMs: DurationMs.default(DEFAULT_TERMS.idleMs),
  resendWindowMs: DurationMs.default(DEFAULT_TERMS.resendWindowMs),
});

const Offered = z.object({
  tools: z.array(
    z.custom<Tool>().superRefine((tool, context) => {
      const message = whyUnfit(tool);
      if (message) context.addIssue({ code: 'custom', message });
    }),
  ),
});

/** Declares an agent that runs elsewhere, and sends its calls in over MCP or the API. */
export function defineOutsideAgent(agent: OutsideAgent): TypedAgent<never, never, never, never> {
  const what = `Agent ${JSON.stringify(agent?.identity ?? '')}`;
  const { idleMs, resendWindowMs } = validate(Shape, agent, what, 'invalid_config');
  const tools = agent.tools.map(withFreeName);
  validate(Offered, { tools }, what, 'invalid_config');
  const { identity, version, owner, useCases, limits, onFailure = 'keep' } = agent;
  const defined: Agent = defineAgent({
    ...{ identity, version, owner, tools, useCases, onFailure },
    // A session is longer than a task with one objective, and looks at the same things more often.
    limits: { ...limits, maxSteps: limits?.maxSteps ?? 1000, maxRepeats: limits?.maxRepeats ?? 5 },
    outside: { idleMs, resendWindowMs },
    decide: () => ({ handOver: `${identity}@${version} decides outside Palier, and cannot be asked.` }),
  });
  return defined;
}
