import {
  type FunctionTool,
  invokeFunctionTool,
  NoopTrace,
  RunContext,
  type RunState,
  type Tool as SdkTool,
  type Span,
  tool as sdkTool,
  type ToolInputParameters,
  withTraceContext,
} from '@openai/agents';
import type { z } from 'zod';
import type { Declaration } from '../../config/adapted-tool.ts';
import { defineTool, type Tool, type ToolContext } from '../../config/tool.ts';
import type { Untyped } from '../../config/typing.ts';
import { isPalierError, messageOf, PalierError } from '../../domain/errors.ts';
import { inputFromSchema } from '../../domain/json-schema.ts';
import type { OutsideCall } from '../../domain/outside.ts';
import { type GovernedTool, Governor, type GovernOptions as Options, type Use } from './governor.ts';

// `palier/openai-agents`

/** A function among them is given the run's `context`. */
export type GovernOptions<Context = Untyped> = Options<Context>;

function useOf<Context>(tool: GovernedTool, run: RunContext<Context>, callId = '', input?: unknown): Use<Context> {
  return { tool, callId, input, context: run.context, run, turn: run.usage.requests + run.usage.totalTokens };
}

/** By the function that the SDK calls, which a copy of a tool shares. */
const governed = new WeakMap<object, { governor: Governor<Untyped>; tool: GovernedTool; name: string }>();

/** The SDK tells no tool of `state.reject`. Gives a call that has run all the same, if there is one. */
async function withdrawRejected(
  tools: readonly FunctionTool<Untyped, Untyped>[],
  run: RunContext,
): Promise<OutsideCall | undefined> {
  const { approvals } = run.toJSON();
  let late: OutsideCall | undefined;
  for (const { governor, tool, name } of tools.flatMap(({ invoke }) => governed.get(invoke) ?? [])) {
    const { rejected } = approvals[name] ?? {};
    for (const callId of Array.isArray(rejected) ? rejected : [])
      late = (await governor.withdraw(useOf(tool, run, callId))) ?? late;
  }
  return late;
}

/** Whether every object of a schema requires all its fields and takes no other, as one from a strict tool of the SDK's does. */
function isStrict(part: unknown): boolean {
  if (typeof part !== 'object' || part === null) return true;
  const { type, properties = {}, required = [], additionalProperties } = Object(part);
  const isClosed = additionalProperties === false && Object.keys(properties).every((name) => required.includes(name));
  return (type !== 'object' || isClosed) && Object.values(part).every(isStrict);
}

/** The tools of the key's agent, for an `Agent`. */
export async function govern<Context = Untyped>(
  options: GovernOptions<Context> = {},
): Promise<FunctionTool<Context, Untyped>[]> {
  const governor = await Governor.open(options);
  // The SDK asks this before each answer of the model.
  const isEnabled = async (made: FunctionTool<Context, Untyped>, run: RunContext): Promise<true> => {
    const late = await withdrawRejected([made], run);
    if (!late) return true;
    const message = `${made.name} was rejected in the run, too late: it is ${late.status} in Palier (${late.operationId}).`;
    throw new PalierError('wrong_status', `${message} Pass the saved state through resume, so that the model is told.`);
  };
  const tools = governor.tools.map((tool) => {
    const made: FunctionTool<Context, Untyped> = sdkTool<Untyped, Context>({
      ...{
        name: tool.name,
        description: tool.description,
        parameters: tool.inputSchema,
        strict: isStrict(tool.inputSchema),
      },
      async execute(
        input: unknown,
        run: RunContext<Context> = new RunContext(),
        details?: { toolCall?: { callId: string }; signal?: AbortSignal },
      ) {
        // This call may be queued behind a rejected one.
        if (governor.interrupts) await withdrawRejected(tools, run);
        return governor.result({ ...useOf(tool, run, details?.toolCall?.callId, input), signal: details?.signal });
      },
      // By default the SDK tells the model to try again, whatever went wrong.
      errorFunction: (_run, error) =>
        isPalierError(error) ? Promise.reject(error) : `The call was not made: ${messageOf(error)}`,
      ...(governor.interrupts && {
        needsApproval: async (run: RunContext<Untyped>, input: unknown, callId?: string) =>
          (await governor.waitsForPerson(useOf(tool, run, callId, input))) !== undefined,
        isEnabled: ({ runContext }: { runContext: RunContext<Context> }) => isEnabled(made, runContext),
      }),
    });
    governed.set(made.invoke, { governor, tool, name: made.name });
    return made;
  });
  return tools;
}

/**
 * Readies an interrupted run to go on, and then to wait for Palier's decision. A call that your own code has rejected is
 * withdrawn. If it is too late for that, the model is told what happened instead.
 */
export async function resume<State extends RunState<Untyped, Untyped>>(
  tools: readonly SdkTool<Untyped>[],
  state: State,
): Promise<State> {
  // The SDK has no other way to a state's context.
  const run: RunContext = Object(state)._context;
  const { approvals } = run.toJSON();
  const own = tools.flatMap((tool) => governed.get(Object(tool).invoke ?? {}) ?? []);
  for (const call of state.getInterruptions()) {
    const { governor, tool, name = '' } = own.find((each) => each.name === call.name) ?? {};
    if (!governor || !tool || call.rawItem.type !== 'function_call') continue;
    const { callId } = call.rawItem;
    const { rejected = false } = approvals[name] ?? {};
    const isRejected = Array.isArray(rejected) ? rejected.includes(callId) : rejected;
    const use = useOf(tool, run, callId, JSON.parse(call.rawItem.arguments));
    if (!isRejected || (await governor.withdraw(use))) state.approve(call);
  }
  return state;
}

/**
 * The SDK turns whatever a tool throws into words for the model, which Palier would record as a write that succeeded. Only
 * the current span is told, so the tool runs under one that listens.
 */
async function invoke(tool: FunctionTool<Untyped, Untyped>, input: unknown, context: ToolContext): Promise<unknown> {
  let hasThrown = false;
  const span = {
    setError() {
      hasThrown = true;
    },
  } as unknown as Span<never>;
  const text = JSON.stringify(input);
  const toolCall = { type: 'function_call', callId: context.operationId, name: tool.name, arguments: text } as const;
  const result = await withTraceContext({ trace: new NoopTrace(), span }, () =>
    invokeFunctionTool({
      tool: { ...tool, timeoutBehavior: 'raise_exception' },
      runContext: new RunContext(context),
      input: text,
      details: { toolCall, signal: context.signal },
    }),
  );
  if (hasThrown)
    throw new Error(
      `${tool.name} threw, and the SDK hides why unless the tool has errorFunction: null. It said: ${result}`,
    );
  return result;
}

type InputOf<Parameters> = Parameters extends z.ZodType ? z.input<Parameters> : Untyped;

/** A function tool as a tool of a Palier config. Its `execute` gets Palier's context as the run's `context`. */
export function palierTool<Parameters extends ToolInputParameters, Facts = undefined>(
  tool: FunctionTool<Untyped, Parameters>,
  declaration: Declaration<InputOf<Parameters>, Facts, Untyped>,
): Tool<InputOf<Parameters>, Facts, Untyped> {
  const refuse = (why: string): PalierError =>
    new PalierError('invalid_config', `Tool ${JSON.stringify(tool?.name ?? '')}: ${why}.`);
  if (tool?.type !== 'function' || typeof tool.invoke !== 'function')
    throw refuse("it must be a function tool, from the SDK's tool()");
  if (tool.inputGuardrails?.length || tool.outputGuardrails?.length)
    throw refuse(
      'a worker cannot run its guardrails. Make them rules of the policy, and pass { ...tool, inputGuardrails: [], outputGuardrails: [] }',
    );
  const { name, description, parameters, timeoutMs } = tool;
  const adapted: Tool = {
    ...{ name, description, timeoutMs },
    ...(declaration as Declaration<unknown, unknown, unknown>),
    input: inputFromSchema({ ...parameters }),
    run: (input, context) => invoke(tool, input, context),
  };
  return defineTool(adapted) as Tool<InputOf<Parameters>, Facts, Untyped>;
}
