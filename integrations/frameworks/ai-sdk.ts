import {
  asSchema,
  jsonSchema,
  type ModelMessage,
  type Tool,
  type ToolApprovalResponse,
  type ToolExecutionOptions,
} from 'ai';
import { type Declaration, finalResult } from '../../config/adapted-tool.ts';
import { parsedBy } from '../../config/input-schema.ts';
import { defineTool, type NamedTool, type Tool as PalierTool } from '../../config/tool.ts';
import type { Untyped } from '../../config/typing.ts';
import { messageOf, PalierError } from '../../domain/errors.ts';
import { inputFromSchema } from '../../domain/json-schema.ts';
import { type GovernedTool, Governor, type GovernOptions as Options, type Use } from './governor.ts';

// `palier/ai-sdk`. The user's `ai` may be another version than Palier's own, so the SDK's types stay out of what is exported.

export type { NamedTool };

/** A function among them is given the call's `experimental_context`. */
export type GovernOptions = Options<Untyped>;

const governed = new WeakMap<object, { governor: Governor<unknown>; tool: GovernedTool }>();

type Calling = Pick<ToolExecutionOptions, 'toolCallId' | 'messages' | 'abortSignal' | 'experimental_context'> & {
  context?: unknown;
};

/** A denial by the program is no result, although version 7 of the SDK writes it as one. */
function isResultOf(part: Untyped, toolCallId: string): boolean {
  return part.type === 'tool-result' && part.toolCallId === toolCallId && part.output?.type !== 'execution-denied';
}

function useOf(
  tool: GovernedTool,
  input: unknown,
  { toolCallId, messages, abortSignal, experimental_context, context = experimental_context }: Calling,
): Use<unknown> {
  const asked = messages.filter((message) => message.role === 'user');
  const userMessages = asked.map(({ content }) =>
    typeof content === 'string'
      ? content
      : content.flatMap((part) => (part.type === 'text' ? part.text : [])).join('\n'),
  );
  const isOpen = openApprovals(messages).some(({ call }) => call.toolCallId === toolCallId);
  const earlier = isOpen
    ? messages.slice(
        0,
        messages.findLastIndex(({ role }) => role !== 'tool'),
      )
    : messages;
  const results = earlier.flatMap((message) => (message.role === 'tool' ? message.content : []));
  return {
    namesakes: results.filter((part) => Object(part).toolCallId === toolCallId).length,
    ...{ tool, input, callId: toolCallId, context, signal: abortSignal },
    ...{ run: asked.at(-1) ?? messages[0] ?? tool, turn: messages.length, userMessages },
  };
}

/** The approvals that the model's last answer asked for, and whose calls have no result yet. */
function openApprovals(messages: readonly ModelMessage[]) {
  const from = messages.findLastIndex(({ role }) => role !== 'tool');
  const parts = messages.slice(from).flatMap(({ content }) => (typeof content === 'string' ? [] : [...content]));
  const calls = parts.filter((part) => part.type === 'tool-call');
  const responses = parts.filter((part) => part.type === 'tool-approval-response');
  return parts
    .filter((part) => part.type === 'tool-approval-request')
    .filter(({ toolCallId }) => !parts.some((part) => isResultOf(part, toolCallId)))
    .flatMap(({ approvalId, toolCallId }) => {
      const call = calls.find((each) => each.toolCallId === toolCallId);
      return call ? { approvalId, call, response: responses.find((each) => each.approvalId === approvalId) } : [];
    });
}

/** The tools of the key's agent, for `generateText`, `streamText` or a `ToolLoopAgent`. */
export async function govern(options: GovernOptions = {}): Promise<Record<string, Untyped>> {
  const governor = await Governor.open(options);
  const tools = governor.tools.map((tool): [string, Tool] => {
    const execute: Tool['execute'] = (input, calling) => governor.result(useOf(tool, input, calling));
    const needsApproval: Tool['needsApproval'] = async (input, calling) =>
      // The SDK asks again when a run is resumed, and takes "no" for a denial.
      openApprovals(calling.messages).some(({ call }) => call.toolCallId === calling.toolCallId) ||
      (await governor.waitsForPerson(useOf(tool, input, calling))) !== undefined;
    governed.set(execute, { governor, tool });
    const { name, description, inputSchema } = tool;
    return [
      name,
      { description, inputSchema: jsonSchema(inputSchema), execute, ...(governor.interrupts && { needsApproval }) },
    ];
  });
  return Object.fromEntries(tools);
}

/**
 * Gives the messages with which an interrupted run goes on, and then waits for Palier's decision. A call that your own
 * code has denied is withdrawn, of which the SDK would tell no tool.
 */
export async function resume<Message>(
  tools: Record<string, Untyped>,
  saved: Message[],
  context?: unknown,
): Promise<Message[]> {
  return (await answerApprovals(tools, saved as ModelMessage[], context)) as Message[];
}

async function answerApprovals(
  tools: Record<string, Tool>,
  messages: ModelMessage[],
  context: unknown,
): Promise<ModelMessage[]> {
  const approved: ToolApprovalResponse[] = [];
  const replaced = new Set<unknown>();
  for (const { approvalId, call, response } of openApprovals(messages)) {
    const { governor, tool } = governed.get(tools[call.toolName]?.execute ?? {}) ?? {};
    if (!governor || !tool || response?.approved) continue;
    const use = useOf(tool, call.input, { toolCallId: call.toolCallId, messages, experimental_context: context });
    // If it is too late to withdraw, the model has to hear what happened instead.
    if (response && !(await governor.withdraw(use))) continue;
    approved.push({ type: 'tool-approval-response', approvalId, approved: true });
    replaced.add(approvalId).add(call.toolCallId);
  }
  if (approved.length === 0) return messages;
  // The SDK reads the responses of the last message alone.
  const last = messages.at(-1);
  const isReplaced = (part: object): boolean => replaced.has(Object(part).approvalId ?? Object(part).toolCallId);
  if (last?.role !== 'tool') return [...messages, { role: 'tool', content: approved }];
  return [
    ...messages.slice(0, -1),
    { ...last, content: [...last.content.filter((part) => !isReplaced(part)), ...approved] },
  ];
}

/** An AI SDK tool as a tool of a Palier config. Its `execute` gets Palier's context as `experimental_context`. */
export function palierTool<Input, Output, Named extends string, Facts = undefined>(
  tool: {
    inputSchema: unknown;
    execute?: ((input: Input, options: never) => Output | PromiseLike<Output> | AsyncIterable<Output>) | undefined;
  },
  declaration: Declaration<Input, Facts, Output> & { name: Named },
): NamedTool<Named, Input, Facts, Output> {
  const { description, inputSchema, execute } = tool as Tool;
  const refuse = (why: string): PalierError =>
    new PalierError('invalid_config', `Tool ${JSON.stringify(declaration?.name ?? '')}: ${why}.`);
  if (typeof execute !== 'function') throw refuse('it must be an AI SDK tool with an execute');
  const { validate, jsonSchema: schema } = asSchema(inputSchema);
  if ('then' in schema) throw refuse('its JSON Schema must not be a promise');
  const parse = async (value: unknown) => {
    const parsed = await validate?.(value);
    return parsed?.success
      ? parsed
      : { issues: Object(parsed?.error).issues ?? [{ message: messageOf(parsed?.error) }] };
  };
  const adapted: PalierTool = {
    description,
    ...(declaration as Declaration<unknown, unknown, unknown> & { name: string }),
    input: validate ? parsedBy(parse, schema) : inputFromSchema(schema as Record<string, unknown>),
    run: (input, context) =>
      finalResult(
        execute(input, {
          toolCallId: context.operationId,
          messages: [],
          abortSignal: context.signal,
          ...{ context, experimental_context: context },
        }),
      ),
  };
  return defineTool(adapted) as PalierTool<Input, Facts, Output>;
}
