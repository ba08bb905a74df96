import type { ContentPart, FinishReason, LanguageModel, ModelMessage, ToolSet } from 'ai';
import { generateText, jsonSchema } from 'ai';
import type { Agent } from '../../config/agent.ts';
import { messageOf } from '../../domain/errors.ts';
import type { Json } from '../../domain/json.ts';
import { isObject, storableText } from '../../domain/json.ts';
import { LIMITS } from '../../domain/limits.ts';
import type { ModelReply } from '../../domain/model-answer.ts';
import { retryAfterMs } from '../adapters.ts';
import type { RawAnswer } from './reading.ts';
import { toolboxOf } from './toolbox.ts';

/** Providers have no common code for this. These are the words that their servers use. */
const TOO_LONG =
  /context[ _-]?(?:length|window|size|limit)|(?:prompt|input) is too long|maximum prompt length|input token count|too many (?:input )?tokens/i;
/** A 429 that no wait will cure. */
const NO_CREDIT = /insufficient_quota/;
/** The SDK throws these before it sends anything. */
const MISCONFIGURED = /^AI_(?:Load|Unsupported|InvalidArgument|InvalidPrompt|NoSuchModel)/;
const PASSING_STATUSES = [408, 409, 425, 429];

/** Sorts what a provider threw by what would help. `smallerRoom` is the size that a prompt could be cut to. */
export function failureOf(error: unknown, smallerRoom: number | undefined): ModelReply {
  const fields = isObject(error) ? error : {};
  const status = typeof fields.statusCode === 'number' ? fields.statusCode : undefined;
  const message = status === undefined ? messageOf(error) : `HTTP ${status}: ${messageOf(error)}`;
  const said = `${message} ${fields.responseBody ?? ''}`;

  if (status === 413 || ((status === 400 || status === 422) && TOO_LONG.test(said)))
    return { kind: 'overflow', message, room: smallerRoom };
  const isPermanent =
    status === undefined
      ? MISCONFIGURED.test(String(fields.name))
      : status >= 400 && status < 500 && (!PASSING_STATUSES.includes(status) || NO_CREDIT.test(said));
  if (isPermanent) return { kind: 'rejection', message, status };
  return {
    kind: 'outage',
    code: status === 429 ? 'rate_limited' : 'model_unavailable',
    message,
    retryAfterMs: isObject(fields.responseHeaders) ? retryAfterMs(fields.responseHeaders, Date.now()) : undefined,
  };
}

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

/** What servers call a natural end, where the AI SDK has no word for it. */
const NATURAL_END = /^(?:eos|end|stop|complete|finish|tool|function)/i;

/** A server that gives up half-way says so in words of its own, such as `abort`, so an unknown reason counts as that. */
function endingOf(reason: FinishReason, raw: string | undefined): RawAnswer['ending'] {
  if (reason === 'content-filter') return 'refused';
  const isUnknown = reason !== 'stop' && reason !== 'tool-calls' && Boolean(raw) && !NATURAL_END.test(String(raw));
  return reason === 'length' || reason === 'error' || raw === 'pause_turn' || isUnknown ? 'cut_off' : 'complete';
}

/** One request, and one answer. */
export async function generate(agent: Agent, { system, messages, signal, maxRetries }: Request): Promise<Generated> {
  const { content, finishReason, rawFinishReason, response, usage } = await generateText({
    ...agent.modelSettings,
    model: agent.model as LanguageModel,
    system,
    messages,
    tools: toolsOf(agent),
    maxRetries,
    abortSignal: signal,
  });
  return {
    parts: content.flatMap(partsOf),
    ending: endingOf(finishReason, rawFinishReason),
    modelId: response.modelId,
    inputTokens: usage.inputTokens,
    outputTokens: usage.outputTokens,
  };
}
