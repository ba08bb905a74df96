import { z } from 'zod';
import { PalierError, validate } from '../../domain/errors.ts';
import { isObject } from '../../domain/json.ts';

/** What a message says of tools, in either chat format. A log without IDs gives `''` for each. */
type ToolEvent =
  | { type: 'call'; id: string; tool: string; args: unknown }
  | { type: 'result'; id: string; result: unknown; error: boolean };

/** Both formats give a result as text or as a list of blocks. A list with anything but text in it stays as it is. */
function resultIn(content: unknown): unknown {
  const isText = (block: unknown): boolean =>
    isObject(block) && block.type === 'text' && typeof block.text === 'string';
  if (!Array.isArray(content) || content.length === 0 || !content.every(isText)) return content ?? null;
  return content.map(({ text }) => text).join('\n');
}

/** The value that a text holds as JSON, or else the text itself. */
function jsonOrText(value: unknown): unknown {
  try {
    return typeof value === 'string' ? JSON.parse(value) : value;
  } catch {
    return value;
  }
}

const Id = z.union([z.string(), z.number()], 'must be text or a number').nullish();
const FunctionCall = z.object({ name: z.string(), arguments: z.unknown().optional() });

/** The fields of a message by which OpenAI's chat format tells of tools, the older `function_call` included. */
const OpenAiMessage = z.object({
  role: z.enum(['system', 'developer', 'user', 'assistant', 'tool', 'function']),
  content: z.unknown().optional(),
  tool_calls: z.array(z.object({ id: Id, function: FunctionCall })).nullish(),
  function_call: FunctionCall.nullish(),
  tool_call_id: Id,
  is_error: z.boolean().nullish(),
  status: z.unknown().optional(),
});
type OpenAiMessage = z.output<typeof OpenAiMessage>;

/** Arguments that are not JSON stay text, for the gateway to refuse. */
function argsIn(given: unknown): unknown {
  return typeof given === 'string' && given.trim() === '' ? {} : jsonOrText(given ?? {});
}

/** The format has no mark for an error, so this goes by the marks that frameworks add, then by the usual wordings. */
function isError({ is_error, status }: OpenAiMessage, result: unknown): boolean {
  if (typeof is_error === 'boolean') return is_error;
  if (status === 'error' || status === 'success') return status === 'error';
  const value = jsonOrText(result);
  return typeof value === 'string' ? /^\s*error\s*:/i.test(value) : isObject(value) && Boolean(value.error);
}

function openAiEvents(message: OpenAiMessage): ToolEvent[] {
  if (message.role === 'tool' || message.role === 'function') {
    const result = resultIn(message.content);
    return [{ type: 'result', id: String(message.tool_call_id ?? ''), result, error: isError(message, result) }];
  }
  const older = message.function_call ? [{ id: '', function: message.function_call }] : [];
  return (message.tool_calls?.length ? message.tool_calls : older).map(({ id, function: call }) => ({
    type: 'call',
    id: String(id ?? ''),
    tool: call.name,
    args: argsIn(call.arguments),
  }));
}

const ToolUse = z.object({ id: z.string(), name: z.string(), input: z.unknown().default({}) });
const ToolResult = z.object({
  tool_use_id: z.string(),
  content: z.unknown().optional(),
  is_error: z.boolean().nullish(),
});

/** Tools that the provider runs by itself, such as its web search, are no calls that Palier would see. */
function anthropicEvents(content: unknown, where: string): ToolEvent[] {
  if (!Array.isArray(content)) return [];
  return content.flatMap((block, at): ToolEvent[] => {
    const type = isObject(block) ? block.type : undefined;
    if (type === 'tool_use' || type === 'mcp_tool_use') {
      const { id, name, input } = validate(ToolUse, block, `${where}.content[${at}]`, 'invalid_file');
      return [{ type: 'call', id, tool: name, args: input }];
    }
    if (type !== 'tool_result' && type !== 'mcp_tool_result') return [];
    const result = validate(ToolResult, block, `${where}.content[${at}]`, 'invalid_file');
    return [
      { type: 'result', id: result.tool_use_id, result: resultIn(result.content), error: result.is_error ?? false },
    ];
  });
}

/** A step of Palier's own format. */
interface Step {
  tool: string;
  args: unknown;
  result?: unknown;
  error?: boolean;
}

export function isMessage(value: unknown): boolean {
  return isObject(value) && 'role' in value && !['messages', 'steps', 'task_id'].some((key) => key in value);
}

/** The key under which a run holds its messages: `messages`, or else the only list of messages that it has. */
export function conversationIn(run: Record<string, unknown>, source: string): string | undefined {
  if (run.messages !== undefined && run.messages !== null) return 'messages';
  const keys = Object.entries(run).flatMap(([key, value]) => (Array.isArray(value) && isMessage(value[0]) ? key : []));
  if (keys.length <= 1) return keys[0];
  throw new PalierError(
    'invalid_file',
    `${source} holds several lists of messages. Put the conversation under "messages".`,
  );
}

/** Spots a message in an unsupported format, which would otherwise be read as one that calls no tool. */
function isForeign(message: Record<string, unknown>): boolean {
  const isForeignCall = (block: unknown): boolean =>
    isObject(block) && ('toolUse' in block || /^(tool|function)[-_]?call$/i.test(String(block.type)));
  return (
    ['parts', 'toolCalls', 'toolInvocations'].some((key) => message[key]) ||
    [message.content].flat().some(isForeignCall)
  );
}

function eventsIn(value: unknown, where: string): ToolEvent[] {
  if (isObject(value) && isForeign(value))
    throw new PalierError('invalid_file', `${where} is in neither the OpenAI chat nor the Anthropic messages format.`);
  const message = validate(OpenAiMessage, value, where, 'invalid_file');
  const blocks = anthropicEvents(message.content, where);
  // A gateway that translates between the formats may log a call in both.
  return blocks.length > 0 ? blocks : openAiEvents(message);
}

/**
 * The calls of a conversation in the order in which they were made, each with its result. The two formats tell of tools
 * in different fields, so each message shows which it is in.
 */
export function stepsIn(messages: unknown, source: string): Step[] {
  if (!Array.isArray(messages)) throw new PalierError('invalid_file', `${source}: "messages" must be a list.`);
  const steps: Step[] = [];
  const unanswered = new Map<string, Step[]>();
  for (const [at, message] of messages.entries()) {
    const where = `${source}: messages[${at}]`;
    const events = eventsIn(message, where);
    // Some servers use the same IDs in every answer, so a result belongs to the latest answer with its ID.
    for (const { type, id } of events) if (type === 'call') unanswered.set(id, []);
    for (const event of events) {
      if (event.type === 'call') {
        const step = { tool: event.tool, args: event.args };
        steps.push(step);
        unanswered.get(event.id)?.push(step);
        continue;
      }
      const step = unanswered.get(event.id)?.shift();
      if (!step) throw new PalierError('invalid_file', `${where} holds a result that answers no call before it.`);
      Object.assign(step, { result: event.result, error: event.error });
    }
  }
  return steps;
}
