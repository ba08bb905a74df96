import {
  type CallToolResult,
  type ContentBlock,
  isSpecType,
  Server,
  type ServerContext,
  type Tool,
} from '@modelcontextprotocol/server';
import { z } from 'zod';
import { isPalierError, PalierError, validate } from '../../domain/errors.ts';
import { isObject } from '../../domain/json.ts';
import {
  Heard,
  hasSucceeded,
  Idempotent,
  InSession,
  type McpSettings,
  type Offer,
  OutsideCall,
  STATUS_TOOL,
} from '../../domain/outside.ts';
import type { Api } from '../../domain/routes.ts';
import { listedName, listedSchema } from '../../domain/tool-listing.ts';
import { VERSION } from '../../domain/version.ts';
import { hold, holdMsOf, type Line } from './hold.ts';
import { REFUSAL } from './screen.ts';

const AskStatus = z.strictObject({
  operationId: z.string().min(1).describe('The operationId of a call that was pending.'),
  waitMs: z.int().min(0).max(55_000).optional().describe('How long to wait for a person to decide.'),
});

const CallFields = z.strictObject({ ...InSession.shape, ...Idempotent.shape, ...Heard.shape });

/** The fields of a request's `_meta` whose names start with `palier/`. */
function fieldsIn(meta: object = {}): z.output<typeof CallFields> {
  const own = Object.entries(meta).flatMap(([name, value]) =>
    name.startsWith('palier/') ? [[name.slice(7), value]] : [],
  );
  return validate(CallFields, Object.fromEntries(own), "The call's _meta is invalid");
}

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

function toolsOf({ tools }: Offer): Tool[] {
  const names = tools.map(({ name }) => name);
  return tools.map(({ name, description, effect, inputSchema }) => ({
    name: listedName(name, names),
    description,
    inputSchema: listedSchema(inputSchema) as Tool['inputSchema'],
    outputSchema,
    annotations: { readOnlyHint: effect === 'read', destructiveHint: effect !== 'read' && effect !== 'draft' },
  }));
}

/** A tool answers to the name that it is listed under, and to its own. */
function ownName(called: string, { tools }: Offer): string {
  const names = tools.map(({ name }) => name);
  return names.includes(called) ? called : (names.find((name) => listedName(name, names) === called) ?? called);
}

function instructionsFor({ agent, resendWindowMs }: Offer): string {
  return [
    `These tools are governed by Palier, where you act as ${agent}. Writes run one at a time.`,
    'A call may be denied, or may need the approval of a person, which you cannot give or ask for here.',
    `A result with "pending": true is not done: follow it with ${STATUS_TOOL}, and do not report it as done.`,
    `The same write within ${resendWindowMs / 1000} seconds of its end is answered from the first, and not run again.`,
  ].join(' ');
}

/** An image, a sound or a file in base64, as the block that carries it and as what is left without its data. */
function splitMedia(value: Record<string, unknown>): [ContentBlock, object] | undefined {
  const { data, ...rest } = value;
  const block = { type: value.type, mimeType: value.mimeType, data };
  if (isSpecType.ImageContent(block) || isSpecType.AudioContent(block)) return [block, rest];
  if (value.type !== 'resource' || !isSpecType.BlobResourceContents(value.resource)) return undefined;
  const { blob: _blob, ...resource } = value.resource;
  return [
    { type: 'resource', resource: value.resource },
    { ...value, resource },
  ];
}

/** Base64 leaves the output for blocks of its own: clients give a model either form of the rest as text. */
function resultOf(call: OutsideCall): CallToolResult {
  const media: ContentBlock[] = [];
  const withoutMedia = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(withoutMedia);
    if (!isObject(value)) return value;
    const split = typeof value.type === 'string' && splitMedia(value);
    if (split) return { ...split[1], contentIndex: media.push(split[0]) };
    return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, withoutMedia(field)]));
  };
  const shown = 'output' in call ? { ...call, output: withoutMedia(call.output) } : call;
  return {
    content: [{ type: 'text', text: JSON.stringify(shown) }, ...media],
    structuredContent: shown,
    isError: !call.pending && !hasSucceeded(call),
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
export function createMcpServer(outside: Api['outside'], offer: Offer, settings: McpSettings, line: Line = {}): Server {
  const server = new Server(
    { name: 'palier', version: VERSION },
    { capabilities: { tools: {} }, instructions: instructionsFor(offer) },
  );
  let latest = offer;
  const answer = async (tool: string, input: Record<string, unknown>, context: ServerContext): Promise<OutsideCall> => {
    if (Object.hasOwn(input, REFUSAL)) throw new PalierError('invalid_request', String(input[REFUSAL]));
    const status = tool === STATUS_TOOL ? validate(AskStatus, input, 'The input is invalid') : undefined;
    const asked = { ...settings, ...fieldsIn(context.mcpReq._meta), waitMs: status?.waitMs ?? settings.waitMs };
    const { holdMs: _holdMs, ...fields } = asked;
    const call = { ...fields, tool: ownName(tool, latest), input };
    const holdMs = holdMsOf(context, asked);
    if (holdMs > 0) return hold(outside, status?.operationId ?? call, holdMs, context, line);
    return status
      ? outside.status(status.operationId, { waitMs: asked.waitMs, timeoutMs: asked.timeoutMs })
      : outside.call(call);
  };
  server.setRequestHandler('tools/list', async () => {
    latest = await outside.tools();
    return { tools: [...toolsOf(latest), statusTool] };
  });
  server.setRequestHandler('tools/call', ({ params }, context) =>
    answer(params.name, params.arguments ?? {}, context).then(resultOf, refusalOf),
  );
  return server;
}
