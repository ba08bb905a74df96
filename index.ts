import type { McpServer } from './config/mcp-server.ts';
import type { McpTools } from './integrations/mcp/tools.ts';
import type { PalierWorker, WorkerOptions } from './worker/worker.ts';

export { type Client, type ClientOptions, createClient } from './client/client.ts';
export type { WatchOptions } from './client/watch.ts';
export { type Agent, type DecideContext, defineAgent, type ModelAgent } from './config/agent.ts';
export type { Channel } from './config/channel.ts';
export { type Config, defineConfig } from './config/config.ts';
export type { Model, ModelSettings } from './config/model.ts';
export { defineOutsideAgent, type OutsideAgent } from './config/outside-agent.ts';
export { teamTools } from './config/team-tools.ts';
export { defineTool, type Tool, type ToolContext } from './config/tool.ts';
export { defineWorkflowAgent, type WorkflowAgent } from './config/workflow-agent.ts';
export { Abstention, NothingHappened, type PickOptions, pickOne, requireFact, TryLater } from './domain/abstention.ts';
export type { AgentEvidence } from './domain/agents.ts';
export type { Approval } from './domain/approvals.ts';
export type { Call } from './domain/calls.ts';
export type { Decision, PastStep } from './domain/decision.ts';
export { type ErrorCode, PalierError } from './domain/errors.ts';
export type { TaskEvent } from './domain/events.ts';
export type { JournalEntry } from './domain/journal.ts';
export type { Notice } from './domain/notifications.ts';
export type { Operation } from './domain/operations.ts';
export type { Review } from './domain/reviews.ts';
export type { Step, Task } from './domain/tasks.ts';
export type { TaskResult } from './domain/teams.ts';
export { type TokenClaims, type VerifyTokenOptions, verifyToken } from './domain/token.ts';
export { httpTool } from './integrations/http/tool.ts';
export type { McpServer, McpTools, PalierWorker, WorkerOptions };

/** Registers a config's agents in the store, and builds the worker that runs their tasks. */
export async function createWorker(options: WorkerOptions): Promise<PalierWorker> {
  // Loaded only here, so that a config, a client or a target's token check does not load Temporal's native code.
  return (await import('./worker/worker.ts')).createWorker(options);
}

/** The tools of an MCP server, as the operator classifies them. The server runs only once one of them is called. */
export async function mcpTools(server: McpServer): Promise<McpTools> {
  return (await import('./integrations/mcp/tools.ts')).mcpTools(server);
}
