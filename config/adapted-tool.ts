import type { Found, OutputContext, Settling, Tool, ToolContext } from './tool.ts';
import type { Awaitable } from './typing.ts';

/** A tool's functions, each given a way to `Reach` the system that the tool stands for. */
export interface Hooks<Input, Facts, Output, Reach> {
  facts?(input: Input, context: ToolContext<undefined> & Reach): Awaitable<Facts>;
  preview?(input: Input, context: ToolContext<Facts> & Reach): Awaitable<unknown>;
  lookup?(input: Input, context: ToolContext<Facts> & Reach): Awaitable<Found<NoInfer<Output>>>;
  verify?(input: Input, context: OutputContext<Facts, Output> & Reach): Awaitable<boolean | 'pending'>;
  compensate?: Settling & {
    run(input: Input, context: OutputContext<Facts, Output> & Reach): Awaitable<unknown>;
    lookup?(input: Input, context: OutputContext<Facts, Output> & Reach): Awaitable<Found>;
  };
}

/** What an operator says of a tool whose `run` an adapter supplies. */
export type AdaptedTool<Input, Facts, Output, Reach> = Hooks<Input, Facts, Output, Reach> &
  Omit<Tool<Input, Facts, Output>, 'run' | 'builtIn' | keyof Hooks<Input, Facts, Output, Reach>>;

/** What an operator adds to a framework's tool, which has its own schema and its own code. */
export type Declaration<Input, Facts, Output> = Omit<
  Tool<Input, Facts, Output>,
  'name' | 'input' | 'run' | 'builtIn'
> & {
  /** Default: the tool's own. */
  name?: string;
} & ({ effect: 'read' | 'irreversible' } | { compensate: object });

/** Gives the last of the results that a tool streams, or its only one. */
export async function finalResult(result: unknown): Promise<unknown> {
  let last = await result;
  if (Symbol.asyncIterator in Object(last)) for await (last of last as AsyncIterable<unknown>);
  return last;
}
