import {
  type FunctionTool,
  invokeFunctionTool,
  NoopTrace,
  RunContext,
  type Span,
  tool as sdkTool,
  type ToolInputParameters,
  withTraceContext,
} from '@openai/agents';
import type { z } from 'zod';
import type { Declaration } from '../../config/adapted-tool.ts';
import { defineTool, type Tool, type ToolContext } from '../../config/tool.ts';
import type { Untyped } from '../../config/typing.ts';
import { PalierError } from '../../domain/errors.ts';
import { inputFromSchema } from '../../domain/json-schema.ts';
import { type GovernedTool, Governor, type GovernOptions as Options, type Use } from './governor.ts';

// `palier/openai-agents`

/** A function among them is given the run's `context`. */
export type GovernOptions<Context = Untyped> = Options<Context>;

function useOf<Context>(tool: GovernedTool, run: RunContext<Context>, callId = '', input?: unknown): Use<Context> {
  return { tool, callId, input, context: run.context, run, turn: run.usage.requests + run.usage.totalTokens };
}

/** The SDK tells no tool of `state.reject`, but asks each whether it is enabled before the model hears of that. */
async function withdrawRejected<Context>(
  governor: Governor<Context>,
  tool: GovernedTool,
  run: RunContext<Context>,
  name: string,
): Promise<true> {
  const { rejected } = run.toJSON().approvals[name] ?? {};
  for (const callId of Array.isArray(rejected) ? rejected : []) {
    const call = await governor.withdraw(useOf(tool, run, callId));
    if (call)
      throw new PalierError(
        'wrong_status',
        `${name} was rejected in the run, too late: it is ${call.status} in Palier (${call.operationId}). Resume the saved run with state.approve, so that the model is told.`,
      );
  }
  return true;
}

/** The tools of the key's agent, for an `Agent`. */
export async function govern<Context = Untyped>(
  options: GovernOptions<Context> = {},
): Promise<FunctionTool<Context, Untyped>[]> {
  const governor = await Governor.open(options);
  return governor.tools.map((tool) => {
    const made: FunctionTool<Context, Untyped> = sdkTool<Untyped, Context>({
      ...{ name: tool.name, description: tool.description, parameters: tool.inputSchema, strict: false },
      execute: (
        input: unknown,
        run?: RunContext<Context>,
        details?: { toolCall?: { callId: string }; signal?: AbortSignal },
      ) =>
        governor.result({
          ...useOf(tool, run ?? new RunContext(), details?.toolCall?.callId, input),
          signal: details?.signal,
        }),
      // By default the SDK tells the model to try again, whatever went wrong.
      errorFunction: (_run, error) =>
        (error as Error).name === 'PalierError'
          ? Promise.reject(error)
          : `The call was not made: ${(error as Error).message}`,
      ...(governor.interrupts && {
        needsApproval: async (run: RunContext<Untyped>, input: unknown, callId?: string) =>
          (await governor.waitsForPerson(useOf(tool, run, callId, input))) !== undefined,
        isEnabled: ({ runContext }: { runContext: RunContext<Context> }) =>
          withdrawRejected(governor, tool, runContext, made.name),
      }),
    });
    return made;
  });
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
