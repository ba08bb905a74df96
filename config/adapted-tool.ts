import type { Found, OutputContext, Settling, Tool, ToolContext } from './tool.ts';

type Awaitable<Value> = Value | PromiseLike<Value>;

// biome-ignore lint/suspicious/noExplicitAny: only the other side knows the shape of what it takes and gives
export type Untyped = any;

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
