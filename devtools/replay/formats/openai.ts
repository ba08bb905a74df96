import { z } from 'zod';
import { isObject } from '../../../domain/json.ts';
import { jsonOrText, resultIn, type ToolEvent } from './events.ts';

const Id = z.union([z.string(), z.number()], 'must be text or a number').nullish();
const FunctionCall = z.object({ name: z.string(), arguments: z.unknown().optional() });

/** The fields of a message by which OpenAI's chat format tells of tools, the older `function_call` included. */
export const OpenAiMessage = z.object({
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

export function openAiEvents(message: OpenAiMessage): ToolEvent[] {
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
