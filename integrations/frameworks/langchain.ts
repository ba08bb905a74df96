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
  const asked = state?.messages?.filter(({ type }) => type === 'human') ?? [];
  const thread = configurable?.thread_id;
  return {
    namesakes: state?.messages?.filter((message) => Object(message).tool_call_id === toolCall?.id).length,
    ...{ tool, input, signal, context: runtime, callId: toolCall?.id ?? randomUUID() },
    ...{
      run: thread === undefined ? (asked.at(-1) ?? tool) : String(thread),
      turn: state?.messages?.length,
      // Middleware passes its own words, such as a summary, off as a human's.
      userMessages: asked.filter((message) => !message.additional_kwargs.lc_source).map(({ text }) => text),
    },
  };
}

/** The calls that one node of the graph makes at once, each with what it waits for. */
type Batch = { use: Use<Runtime>; waiting: Promise<OutsideCall | undefined> }[];

/**
 * Interrupts the graph as LangChain's own middleware for approvals does, and once it is resumed, gives the IDs of the
 * calls that were rejected. LangGraph tells a node's interrupts apart by their order alone, so a node has only one. It lists
 * all of the node's writes, which are the same when the node runs again.
 */
async function askAbout(batch: Batch, tools: readonly GovernedTool[]): Promise<string[]> {
  const pending: OutsideCall[] = [];
  for (const { waiting } of batch) pending.push(...[(await waiting) ?? []].flat());
  if (pending.length === 0) return [];
  const uses = batch.map(({ use }) => use);
  const answered = uses[0]?.context.state?.messages?.findLast(({ type }) => type === 'ai');
  const calls: { id: string; name: string }[] = Object(answered).tool_calls ?? [];
  const order = calls.flatMap(({ id, name }) => (tools.some((tool) => tool.name === name && tool.mayAsk) ? id : []));
  const writes = uses
    .filter(({ tool }) => tool.mayAsk)
    .sort((a, b) => order.indexOf(a.callId) - order.indexOf(b.callId));
  const shown = writes.length > 0 ? writes : uses;

  const { interrupt } = await import('@langchain/langgraph');
  const answer: Untyped = interrupt({
    actionRequests: shown.map(({ tool, input }) => ({
      name: tool.name,
      args: input,
      description: 'Palier decides on this call.',
    })),
    reviewConfigs: shown.map(({ tool }) => ({ actionName: tool.name, allowedDecisions: ['approve', 'reject'] })),
    palier: pending.map(({ operationId, taskId }) => ({ operationId, taskId })),
  });
  const decisions: Untyped[] = [answer?.decisions ?? answer].flat();
  // An edit cannot be passed on, and the call must not run as it was.
  const refusals = decisions.map((each) => each === false || /^(reject|edit)/.test(each?.type ?? each));
  // Where each call is a node of its own, all of them may be given one list.
  const ids = [shown.map(({ callId }) => callId), order].find(({ length }) => length === decisions.length);
  return ids?.filter((_, at) => refusals[at]) ?? (refusals.includes(true) ? shown.map(({ callId }) => callId) : []);
}

/** The tools of the key's agent, for `createAgent` or a `ToolNode`. */
export async function govern(options: GovernOptions = {}): Promise<StructuredTool[]> {
  const governor = await Governor.open(options);
  const nodes = new Map<string, { batch: Batch; rejected?: Promise<string[]> }>();

  async function isRejected(use: Use<Runtime>): Promise<boolean> {
    const name = use.context.configurable?.checkpoint_ns ?? use.callId;
    const node = nodes.get(name) ?? { batch: [] };
    nodes.set(name, node);
    const waiting = governor.waitsForPerson(use);
    node.batch.push({ use, waiting });
    node.rejected ??= askAbout(node.batch, governor.tools).finally(() => nodes.delete(name));
    return (await Promise.all([node.rejected, waiting]))[0].includes(use.callId);
  }

  return governor.tools.map((tool) => {
    const call = async (input: unknown, runtime: Runtime): Promise<unknown> => {
      const use = useOf(tool, input, runtime);
      // With no checkpointer nothing could resume the run, and the call would be left to run by itself.
      const mayInterrupt = governor.interrupts && runtime.configurable?.__pregel_checkpointer;
      if (mayInterrupt && (await isRejected(use))) await governor.withdraw(use);
      return governor.result(use);
    };
    const { name, description, inputSchema: schema } = tool;
    return langchainTool(call, { name, description, schema, verboseParsingErrors: true }) as StructuredTool;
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
