import { type ContentPart, generateText, jsonSchema, type LanguageModel, type ModelMessage, type ToolSet } from 'ai';
import type { Agent } from '../../config/agent.ts';
import { isObject, type Json, storableText } from '../../domain/json.ts';
import { LIMITS } from '../../domain/limits.ts';
import type { RawAnswer } from './reading.ts';
import { toolboxOf } from './toolbox.ts';

// The only file that loads the AI SDK.

export interface Request {
  system: string;
  messages: ModelMessage[];
  signal: AbortSignal;
  maxRetries: number;
}

export interface Generated extends RawAnswer {
  modelId: string;
  inputTokens: number | undefined;
  outputTokens: number | undefined;
}

/** With no `execute` the SDK runs nothing, and with no `validate` the gateway alone judges a call's input. */
function toolsOf(agent: Agent): ToolSet {
  const tools: ToolSet = Object.create(null);
  for (const [name, { description, schema }] of toolboxOf(agent))
    tools[name] = { description, inputSchema: jsonSchema(schema) };
  return tools;
}

function partsOf(part: ContentPart<ToolSet>): RawAnswer['parts'] {
  const fromProvider = 'providerMetadata' in part ? part.providerMetadata : undefined;
  const metadata = isObject(fromProvider) ? JSON.stringify(fromProvider) : undefined;
  // Providers refuse empty text when it comes back to them.
  if (part.type === 'reasoning' || (part.type === 'text' && /\S/.test(part.text)))
    return [{ type: part.type, text: storableText(part.text, LIMITS.valueBytes), metadata }];
  if (part.type !== 'tool-call' || part.providerExecuted) return [];
  const [id, name] = [storableText(part.toolCallId, 10_000), storableText(part.toolName, LIMITS.idLength)];
  return [{ type: 'call', id, name, input: part.input as Json, metadata }];
}

/** One request, and one answer. */
export async function generate(agent: Agent, { system, messages, signal, maxRetries }: Request): Promise<Generated> {
  const { content, finishReason, response, usage } = await generateText({
    ...agent.modelSettings,
    model: agent.model as LanguageModel,
    system,
    messages,
    tools: toolsOf(agent),
    maxRetries,
    abortSignal: signal,
  });
  const isCutOff = finishReason === 'length' || finishReason === 'error';
  return {
    parts: content.flatMap(partsOf),
    ending: finishReason === 'content-filter' ? 'refused' : isCutOff ? 'cut_off' : 'complete',
    modelId: response.modelId,
    inputTokens: usage.inputTokens,
    outputTokens: usage.outputTokens,
  };
}
