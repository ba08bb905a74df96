import { isDeepStrictEqual } from 'node:util';
import { isPalierError, PalierError } from '../../../domain/errors.ts';
import { isObject } from '../../../domain/json.ts';
import { jsonOrText } from '../log-json.ts';
import { isOtlp, type Span, spansIn } from './otlp.ts';
import { argsIn, Pairing, readsAsError, type Step, unreadable } from './tool-events.ts';

/** The convention's own attribute first, then those of Google's ADK, Pydantic AI and the AI SDK. */
const ATTRIBUTES = {
  tool: ['gen_ai.tool.name', 'ai.toolCall.name'],
  id: ['gen_ai.tool.call.id', 'ai.toolCall.id'],
  args: ['gen_ai.tool.call.arguments', 'gcp.vertex.agent.tool_call_args', 'tool_arguments', 'ai.toolCall.args'],
  result: ['gen_ai.tool.call.result', 'gcp.vertex.agent.tool_response', 'tool_response', 'ai.toolCall.result'],
};
const MODEL_OPERATIONS = ['chat', 'generate_content', 'text_completion'];
const DETAILS_EVENT = 'gen_ai.client.inference.operation.details';
/** The ADK adds a span of this name for calls made at once, beside the span of each. */
const MERGED = '(merged tools)';

/** With its capture of content off, the ADK writes `{}` where it would have written the value. */
const isBlanked = (key: string, value: unknown): boolean => key.startsWith('gcp.') && value === '{}';

function read({ attributes }: Span, what: keyof typeof ATTRIBUTES): unknown {
  return attributes.get(
    ATTRIBUTES[what].find((key) => attributes.has(key) && !isBlanked(key, attributes.get(key))) ?? '',
  );
}

const operationOf = ({ attributes }: Span): unknown =>
  attributes.get('gen_ai.operation.name') ?? attributes.get('llm.request.type');
const isModelSpan = (span: Span): boolean => MODEL_OPERATIONS.includes(String(operationOf(span)));

function toolOf(span: Span): string | undefined {
  const operation = operationOf(span);
  if (operation !== undefined && operation !== 'execute_tool') return undefined;
  const tool = read(span, 'tool') ?? (operation && span.name.replace(/^execute_tool /, ''));
  return typeof tool === 'string' && tool !== MERGED ? tool : undefined;
}

type Fields = Span['attributes'];

/** The list that attributes such as `PREFIX.0.name` spell out. */
function listAt(fields: Fields, prefix: string): Fields[] {
  const items = new Map<number, Fields>();
  for (const [key, value] of fields) {
    const [, owner, index, field = ''] = /^(.+?)\.(\d+)\.(.+)$/.exec(key) ?? [];
    if (owner === prefix) items.set(Number(index), (items.get(Number(index)) ?? new Map()).set(field, value));
  }
  return [...items].sort(([a], [b]) => a - b).map(([, item]) => item);
}

/** OpenLLMetry and older instrumentations give each field of each message an attribute of its own. */
function numberedMessages({ attributes }: Span, prefix: string): object[] {
  return listAt(attributes, prefix).map((message) => {
    const calls = listAt(message, 'tool_calls').map((call) => ({ ...Object.fromEntries(call), type: 'tool_call' }));
    const result = { type: 'tool_call_response', id: message.get('tool_call_id'), response: message.get('content') };
    const role = message.get('role');
    return { role, parts: role === 'tool' ? [result] : role === 'user' ? [message.get('content')] : calls };
  });
}

function messagesOf(span: Span, side: 'input' | 'output'): Record<string, unknown>[] {
  const key = `gen_ai.${side}.messages`;
  const whole = span.attributes.get(key) ?? span.events.get(DETAILS_EVENT)?.get(key);
  const messages = jsonOrText(
    whole ?? numberedMessages(span, side === 'input' ? 'gen_ai.prompt' : 'gen_ai.completion'),
  );
  if (Array.isArray(messages)) return messages.filter(isObject);
  throw new PalierError('invalid_file', `${key} of the span ${span.spanId} is no list. It may have been cut short.`);
}

const partsOf = (messages: Record<string, unknown>[], type: string): Record<string, unknown>[] =>
  messages.flatMap(({ parts }) => [parts].flat().filter(isObject)).filter((part) => part.type === type);

interface Call {
  id: string;
  startNs: bigint;
  step: Step;
}

/** What the models asked for. Each request repeats the conversation, so only the results at its end are new. */
function askedIn(spans: readonly Span[]): Call[] {
  const pairing = new Pairing();
  return spans.flatMap((span) => {
    const input = messagesOf(span, 'input');
    const latest = input.slice(input.findLastIndex(({ role }) => role === 'assistant') + 1);
    for (const { id, response, result = response ?? null } of partsOf(latest, 'tool_call_response'))
      pairing.result({ type: 'result', id: String(id ?? ''), result, error: readsAsError(result) });
    for (const { role, parts } of latest) if (role === 'user') pairing.hear(parts);
    pairing.beginAnswer();
    return partsOf(messagesOf(span, 'output'), 'tool_call').map((part) => {
      const id = String(part.id ?? '');
      const step = pairing.call({ type: 'call', id, tool: String(part.name ?? ''), args: argsIn(part.arguments) });
      return { id, startNs: span.startNs, step };
    });
  });
}

/** A tool's span says best what happened. What it leaves out is taken from the model's request for the call. */
function stepOf(span: Span, tool: string, asked: Step | undefined): Step {
  const args = read(span, 'args') ?? span.events.get('gen_ai.tool.message')?.get('content');
  const result = read(span, 'result') ?? span.events.get('gen_ai.choice')?.get('message');
  // A span with a result and no arguments is that of a tool that takes none.
  if (args === undefined && result === undefined && !asked) {
    const advice = 'Turn on the capture of content in the instrumentation.';
    throw new PalierError(
      'invalid_file',
      `The span ${span.spanId} does not record the arguments of its call. ${advice}`,
    );
  }
  const errorType = span.attributes.get('error.type');
  const error = span.failure !== undefined || errorType !== undefined;
  return {
    tool,
    args: args === undefined ? (asked?.args ?? {}) : argsIn(args),
    result: result ?? asked?.result ?? (span.failure || errorType),
    error,
    ...(asked?.user && { user: asked.user }),
  };
}

const byStart = (a: { startNs: bigint }, b: { startNs: bigint }): number => Number(a.startNs - b.startNs);

function stepsOf(all: readonly Span[]): Step[] {
  const byId = new Map(all.map((span) => [span.spanId, span]));
  // Where a framework and a library are both instrumented, one's span of the same thing lies inside the other's.
  const isRepeat = (span: Span): boolean => {
    const outer = byId.get(span.parentSpanId ?? '');
    if (!outer || toolOf(outer) !== toolOf(span)) return false;
    return isModelSpan(span) ? messagesOf(outer, 'output').length > 0 : read(outer, 'id') === read(span, 'id');
  };
  const spans = all.filter((span) => !isRepeat(span)).sort(byStart);
  const unrun = askedIn(spans.filter(isModelSpan));
  const idOf = (span: Span): string => String(read(span, 'id') ?? '');
  const spanIds = new Set(spans.map(idOf).filter(Boolean));
  const run = spans.flatMap((span): Call[] => {
    const tool = toolOf(span);
    if (tool === undefined) return [];
    const [id, args] = [idOf(span), argsIn(read(span, 'args'))];
    // A framework may give a call's span another ID than the model gave the call.
    const named = unrun.filter((call) => call.step.tool === tool && (call.id === id || !spanIds.has(call.id)));
    const withId = named.filter((call) => call.id === id);
    const likely = withId.length > 0 ? withId : named;
    const asked = likely.find(({ step }) => isDeepStrictEqual(step.args, args)) ?? likely[0];
    if (asked) unrun.splice(unrun.indexOf(asked), 1);
    return [{ id, startNs: span.startNs, step: stepOf(span, tool, asked?.step) }];
  });
  return [...run, ...unrun].sort(byStart).map(({ step }) => step);
}

/** The runs in exports of spans: one for each conversation, or else each trace, that has a model's or a tool's span. */
export class Traces {
  readonly #traces = new Map<string, Map<string, Span>>();
  readonly #conversations = new Map<string, string>();

  add(value: unknown, where: string): void {
    if (!isOtlp(value)) throw unreadable(where);
    for (const span of spansIn(value, where)) {
      const conversation = span.attributes.get('gen_ai.conversation.id');
      if (conversation) this.#conversations.set(span.traceId, String(conversation));
      if (!isModelSpan(span) && toolOf(span) === undefined) continue;
      // By its ID, since an exporter that gets no answer sends its spans again.
      this.#traces.set(span.traceId, (this.#traces.get(span.traceId) ?? new Map()).set(span.spanId, span));
    }
  }

  runs(file: string): { task_id: string; steps: Step[] }[] {
    const runs = new Map<string, Span[]>();
    for (const [traceId, trace] of this.#traces) {
      const id = this.#conversations.get(traceId) ?? traceId;
      runs.set(id, [...(runs.get(id) ?? []), ...trace.values()]);
    }
    try {
      return [...runs].map(([id, spans]) => ({ task_id: id, steps: stepsOf(spans) }));
    } catch (error) {
      throw isPalierError(error) ? new PalierError(error.code, `${file}: ${error.message}`) : error;
    }
  }
}
