import { isObject } from '../../../domain/json.ts';

/** What a message says of tools, in either chat format. A log without IDs gives `''` for each. */
export type ToolEvent =
  | { type: 'call'; id: string; tool: string; args: unknown }
  | { type: 'result'; id: string; result: unknown; error: boolean };

/** Both formats give a result as text or as a list of blocks. A list with anything but text in it stays as it is. */
export function resultIn(content: unknown): unknown {
  const isText = (block: unknown): boolean =>
    isObject(block) && block.type === 'text' && typeof block.text === 'string';
  if (!Array.isArray(content) || content.length === 0 || !content.every(isText)) return content ?? null;
  return content.map(({ text }) => text).join('\n');
}

/** The value that a text holds as JSON, or else the text itself. */
export function jsonOrText(value: unknown): unknown {
  try {
    return typeof value === 'string' ? JSON.parse(value) : value;
  } catch {
    return value;
  }
}
