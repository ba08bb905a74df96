import { z } from 'zod';
import { validate } from '../../../domain/errors.ts';
import { isObject } from '../../../domain/json.ts';
import { resultIn, type ToolEvent } from './events.ts';

const ToolUse = z.object({ id: z.string(), name: z.string(), input: z.unknown().default({}) });
const ToolResult = z.object({
  tool_use_id: z.string(),
  content: z.unknown().optional(),
  is_error: z.boolean().nullish(),
});

/** Tools that the provider runs by itself, such as its web search, are no calls that Palier would see. */
export function anthropicEvents(content: unknown, where: string): ToolEvent[] {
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
