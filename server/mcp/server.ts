import { type CallToolResult, Server, type Tool } from '@modelcontextprotocol/server';
import { z } from 'zod';
import { isPalierError, validate } from '../../domain/errors.ts';
import { type Offer, OutsideCall, type Patience, STATUS_TOOL } from '../../domain/outside.ts';
import type { Api } from '../../domain/routes.ts';
import { VERSION } from '../../domain/version.ts';

const AskStatus = z.strictObject({
  operationId: z.string().min(1).describe('The operationId of a call that was pending.'),
  waitMs: z.int().min(0).max(55_000).optional().describe('How long to wait for a person to decide.'),
});

function objectSchema(schema: z.ZodType): Tool['inputSchema'] {
  // Clients differ in the dialects that they know, and these schemas read the same in all of them.
  const { $schema: _dialect, ...rest } = z.toJSONSchema(schema, { io: 'input' });
  return { ...rest, type: 'object' } as Tool['inputSchema'];
}

/** Every tool answers in this one shape, so that a pending or refused call fits it as well as a result does. */
const outputSchema = objectSchema(OutsideCall);

const statusTool: Tool = {
  name: STATUS_TOOL,
  description: 'Shows how an earlier call stands, and its result once it has one. It runs nothing.',
  inputSchema: objectSchema(AskStatus),
  outputSchema,
  annotations: { readOnlyHint: true },
};

function toolOf({ name, description, effect, inputSchema }: Offer['tools'][number]): Tool {
  return {
    name,
    description,
    inputSchema: { ...inputSchema, type: 'object' },
    outputSchema,
    annotations: { readOnlyHint: effect === 'read', destructiveHint: effect !== 'read' && effect !== 'draft' },
  };
}

function instructionsFor({ agent, resendWindowMs }: Offer): string {
  return [
    `These tools are governed by Palier, where you act as ${agent}. Calls run one at a time.`,
    'A call may be denied, or may need the approval of a person, which you cannot give or ask for here.',
    `A result with "pending": true is not done: follow it with ${STATUS_TOOL}, and do not report it as done.`,
    `The same write within ${resendWindowMs / 1000} seconds of its end is answered from the first, and not run again.`,
  ].join(' ');
}

function resultOf(call: OutsideCall): CallToolResult {
  const isDone = ['read', 'executed', 'verified'].includes(call.status) && !call.error;
  return {
    content: [{ type: 'text', text: JSON.stringify(call) }],
    structuredContent: call,
    isError: !call.pending && !isDone,
  };
}

/** A refusal is a tool's result rather than a protocol error, since only a result reaches the model. */
function refusalOf(error: unknown): CallToolResult {
  if (!isPalierError(error)) throw error;
  const isUnsure = error.code === 'unavailable' || error.code === 'internal';
  const advice = isUnsure ? ' The call may have been taken. Send the very same call again to find out.' : '';
  const text = JSON.stringify({ error: { code: error.code, message: error.message + advice } });
  return { content: [{ type: 'text', text }], isError: true };
}

/**
 * An outside agent's tools as an MCP server. It keeps no state, and never sends the client a request: an answer to an
 * elicitation would be written by the very party that is being governed.
 */
export function createMcpServer(outside: Api['outside'], offer: Offer, patience: Patience): Server {
  const server = new Server(
    { name: 'palier', version: VERSION },
    { capabilities: { tools: {} }, instructions: instructionsFor(offer) },
  );
  const answer = async (tool: string, input: unknown): Promise<OutsideCall> => {
    if (tool !== STATUS_TOOL) return outside.call({ tool, input, ...patience });
    const { operationId, waitMs = patience.waitMs } = validate(AskStatus, input, 'The input is invalid');
    return outside.status(operationId, { ...patience, waitMs });
  };
  server.setRequestHandler('tools/list', async () => ({
    tools: [...(await outside.tools()).tools.map(toolOf), statusTool],
  }));
  server.setRequestHandler('tools/call', ({ params }) =>
    answer(params.name, params.arguments ?? {}).then(resultOf, refusalOf),
  );
  return server;
}
