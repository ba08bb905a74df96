import type { CallToolResult } from '@modelcontextprotocol/client';
import type { z } from 'zod';
import { isObject, jsonIn } from '../../domain/json.ts';

type Blocks = CallToolResult['content'];

export function textIn(blocks: Blocks): string {
  return blocks.flatMap((block) => (block.type === 'text' ? block.text : [])).join('\n');
}

function bodyOf(blocks: Blocks): string | Blocks {
  return blocks.every(({ type }) => type === 'text') ? textIn(blocks) : blocks;
}

/** One text for equal values, whatever the order of their fields. `canonical` would throw at half a character. */
function keyOf(value: unknown): string {
  return JSON.stringify(value, (_key, item: unknown) =>
    isObject(item) ? Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1))) : item,
  );
}

/** The blocks that say more than `structuredContent`. Most servers repeat it there: whole, or a field, or each item of one. */
function furtherBlocks({ content, structuredContent }: CallToolResult): Blocks {
  const fields = isObject(structuredContent) ? Object.values(structuredContent) : [structuredContent];
  const parts = new Set([structuredContent, ...fields, ...fields.flat()].map(keyOf));
  const isKnown = (value: unknown): boolean => parts.has(keyOf(value));
  return content.filter((block) =>
    block.type === 'text' ? block.text !== '' && !isKnown(block.text) && !isKnown(jsonIn(block.text)) : !isKnown(block),
  );
}

function freeName(fields: object, name = 'content'): string {
  return Object.hasOwn(fields, name) ? freeName(fields, `_${name}`) : name;
}

/** What the agent gets: all that the server said, unless the operator's schema admits only the structured part. */
export async function outputOf(result: CallToolResult, schema: z.ZodType | undefined): Promise<unknown> {
  const { structuredContent: structured } = result;
  if (structured === undefined) return bodyOf(result.content);
  const further = furtherBlocks(result);
  if (further.length === 0) return structured;
  const fields = isObject(structured) ? structured : { structuredContent: structured };
  const both = { ...fields, [freeName(fields)]: bodyOf(further) };
  const fits = await schema?.safeParseAsync(both).then(
    ({ success }) => success,
    () => false,
  );
  return fits === false ? structured : both;
}

/**
 * What the operator's own functions get. They can read the further content, but it is not enumerable: as part of a
 * write's facts, a line such as "Fetched in 12 ms" would void every approval.
 */
export function answerOf(result: CallToolResult): unknown {
  const { structuredContent: structured } = result;
  if (structured === undefined) return bodyOf(result.content);
  const further = furtherBlocks(result);
  if (further.length === 0 || typeof structured !== 'object' || structured === null) return structured;
  return Object.defineProperty(structured, freeName(structured), { value: bodyOf(further) });
}

/** The cause of an error, wherever in the result the server put it. */
export function causeIn(result: CallToolResult): string {
  const { content, structuredContent: structured } = result;
  const texts = content.flatMap((block) => {
    if (block.type === 'resource' && 'text' in block.resource) return block.resource.text;
    return block.type === 'text' ? block.text : `[${block.type === 'resource_link' ? block.uri : block.type}]`;
  });
  const isSaid = structured === undefined || texts.some((text) => keyOf(jsonIn(text)) === keyOf(structured));
  return [...texts, isSaid ? '' : JSON.stringify(structured)].filter(Boolean).join('\n');
}
