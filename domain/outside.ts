import { z } from 'zod';
import { Key } from './keys.ts';
import { LIMITS } from './limits.ts';
import { ADMIN, create, get, Nothing, Paging, page, post } from './route.ts';
import { AgentName, Effect, Name, StepStatus, Subject } from './words.ts';

/** The tool that Palier adds to an outside agent's own. */
export const STATUS_TOOL = 'palier_status';

/** Most MCP clients give up on a call after a minute. */
const waitingMs = z.coerce.number<number>().int().min(0).max(55_000);

export const Patience = z.strictObject({
  waitMs: waitingMs.default(3000).describe('How long to wait for a person before answering that the call is pending.'),
  timeoutMs: waitingMs.default(25_000).describe('How long to wait for a call that is running, or for its turn.'),
});
export type Patience = z.output<typeof Patience>;

export const MakeCall = z.strictObject({
  tool: z.string().min(1).max(LIMITS.idLength).describe("The tool's name."),
  input: z.unknown().optional(),
  ...Patience.shape,
});

export const CreateAgentKey = z.strictObject({
  agent: AgentName.describe('The outside agent that the key acts as. Without a version, the one that is active now.'),
  subject: Subject.describe('The person who runs the agent, and who therefore cannot approve its calls.'),
  useCase: Name.optional(),
});
export type CreateAgentKey = z.output<typeof CreateAgentKey>;

export const AgentKey = Key.omit({ roles: true, agents: true }).extend({
  agent: z.string(),
  useCase: z.string(),
  taskId: z.string().optional(),
});
export type AgentKey = z.infer<typeof AgentKey>;

export const Offer = z.object({
  agent: z.string(),
  useCase: z.string(),
  idleMs: z.int(),
  resendWindowMs: z.int(),
  tools: z.array(
    z.object({
      name: z.string(),
      description: z.string(),
      effect: Effect,
      inputSchema: z.record(z.string(), z.unknown()),
    }),
  ),
});
export type Offer = z.infer<typeof Offer>;

/** How a call stands, as its agent sees it: nothing is masked but the text of errors. */
export const OutsideCall = z.object({
  status: StepStatus,
  pending: z.boolean(),
  message: z.string(),
  output: z.unknown().optional(),
  error: z.object({ code: z.string(), message: z.string(), rule: z.string().optional() }).optional(),
  warning: z.string().optional(),
  editedInput: z.unknown().optional(),
  resent: z.boolean().optional(),
  tool: z.string(),
  operationId: z.string(),
  taskId: z.string(),
});
export type OutsideCall = z.infer<typeof OutsideCall>;

// biome-ignore format: one route a line reads as the table that it is
export const outsideRoutes = {
  key: create('/v1/outside/keys', ADMIN, 'Create a key that acts as one outside agent version, shown once', CreateAgentKey, AgentKey.extend({ key: z.string() })),
  keys: get('/v1/outside/keys', ['auditor'], "List outside agents' keys", Paging, page(AgentKey)),
  tools: get('/v1/outside/tools', ['agent'], "Show the key's agent and the tools that it is offered", Nothing, Offer),
  call: post('/v1/outside/calls', ['agent'], "Call a tool as the key's agent", MakeCall, OutsideCall),
  status: get('/v1/outside/calls/{id}', ['agent'], 'Show how a call of this key stands, by its operation ID', Patience, OutsideCall),
};
