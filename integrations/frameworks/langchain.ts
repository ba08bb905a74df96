import { randomUUID } from 'node:crypto';
import { type BaseMessage, ToolMessage } from '@langchain/core/messages';
import type { RunnableConfig } from '@langchain/core/runnables';
import { tool as langchainTool, type StructuredTool, type StructuredToolInterface } from '@langchain/core/tools';
import { toJsonSchema } from '@langchain/core/utils/json_schema';
import { type Declaration, finalResult } from '../../config/adapted-tool.ts';
import { parsedBy, type StandardSchema } from '../../config/input-schema.ts';
import { defineTool, type Tool, type ToolContext } from '../../config/tool.ts';
import type { Untyped } from '../../config/typing.ts';
import { PalierError } from '../../domain/errors.ts';
import { inputFromSchema } from '../../domain/json-schema.ts';
import type { OutsideCall } from '../../domain/outside.ts';
import { type GovernedTool, Governor, type GovernOptions as Options, type Use } from './governor.ts';

// `palier/langchain`

/** What LangChain hands a tool. */
export type Runtime = RunnableConfig & {
  toolCall?: { id?: string };
  state?: { messages?: BaseMessage[] };
  context?: Untyped;
};

/** A function among them is given the tool's runtime. The default `session` is the `thread_id`. */
export type GovernOptions = Options<Runtime>;

function useOf(tool: GovernedTool, input: unknown, runtime: Runtime): Use<Runtime> {
  const { configurable, state, toolCall, signal } = runtime;
  const asked = state?.messages?.findLast(({ type }) => type === 'human');
  const thread = configurable?.thread_id;
  return {
    ...{ tool, input, signal, context: runtime, callId: toolCall?.id ?? randomUUID() },
    ...{
      run: thread === undefined ? (asked ?? tool) : String(thread),
      turn: state?.messages?.length,
      request: asked?.text,
    },
  };
}

/** Interrupts the graph as LangChain's own middleware for approvals does. Once it is resumed, says whether with a rejection. */
async function isRejected({ tool, input }: Use<Runtime>, { operationId, taskId }: OutsideCall): Promise<boolean> {
  const { interrupt } = await import('@langchain/langgraph');
  const answer: Untyped = interrupt({
    actionRequests: [{ name: tool.name, args: input, description: `${tool.name} waits for a person in Palier.` }],
    reviewConfigs: [{ actionName: tool.name, allowedDecisions: ['approve', 'reject'] }],
    palier: { operationId, taskId },
  });
  // An edit cannot be passed on, and the call must not run as it was.
  return (
    answer === false || [answer?.decisions ?? answer].flat().some((each) => /^(reject|edit)/.test(each?.type ?? each))
  );
}

/** The tools of the key's agent, for `createAgent` or a `ToolNode`. */
export async function govern(options: GovernOptions = {}): Promise<StructuredTool[]> {
  const governor = await Governor.open(options);
  return governor.tools.map((tool) => {
    const call = async (input: unknown, runtime: Runtime): Promise<unknown> => {
      const use = useOf(tool, input, runtime);
      const waiting = governor.interrupts && (await governor.waitsForPerson(use));
      if (waiting && (await isRejected(use, waiting))) await governor.withdraw(use);
      return governor.result(use);
    };
    return langchainTool(call, {
      name: tool.name,
      description: tool.description,
      schema: tool.inputSchema,
    }) as StructuredTool;
  });
}

/** `invoke` would parse the input a second time, and so could change what was approved. */
async function run(tool: Untyped, input: unknown, context: ToolContext): Promise<unknown> {
  const toolCall = { type: 'tool_call', id: context.operationId, name: tool.name, args: input };
  const runtime = { ...tool.defaultConfig, signal: context.signal, context, toolCall, toolCallId: toolCall.id };
  const result = await finalResult(tool._call(input, undefined, runtime));
  const answer = tool.responseFormat === 'content_and_artifact' && Array.isArray(result) ? result[0] : result;
  if (!ToolMessage.isInstance(answer)) return answer;
  if (answer.status === 'error') throw new Error(answer.text);
  return answer.content;
}

/** A LangChain tool as a tool of a Palier config. Its function gets Palier's context as `runtime.context`. */
export function palierTool<Input = Untyped, Facts = undefined>(
  tool: StructuredToolInterface & { schema: StandardSchema<Input> | object },
  declaration: Declaration<NoInfer<Input>, Facts, Untyped>,
): Tool<Input, Facts, Untyped> {
  if (typeof Object(tool)._call !== 'function')
    throw new PalierError(
      'invalid_config',
      `Tool ${JSON.stringify(tool?.name ?? '')}: it must be a LangChain tool, such as one from tool().`,
    );
  const { name, description, schema } = tool;
  const { _zod, '~standard': standard } = Object(schema);
  const shown = (): Record<string, unknown> => ({ ...toJsonSchema(schema) });
  const adapted: Tool = {
    ...{ name, description },
    ...(declaration as Declaration<unknown, unknown, unknown>),
    input: _zod ? (schema as Untyped) : standard ? parsedBy(standard.validate, shown()) : inputFromSchema(shown()),
    run: (input, context) => run(tool, input, context),
  };
  return defineTool(adapted) as Tool<Input, Facts, Untyped>;
}
