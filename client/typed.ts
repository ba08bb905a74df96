import type { z } from 'zod';
import type { Agent, TypedAgent } from '../config/agent.ts';
import type { TypedConfig } from '../config/config.ts';
import type { AwaitTask, ShowTask, StartTask, Task } from '../domain/tasks.ts';

// The methods that a config's types reach. They exist for the compiler alone.

/** An ID that remembers its task's output, so that `wait(task.id)` has it too. */
export type TypedTaskId<Output> = string & { readonly '~output'?: Output };

export interface TypedTask<Output> extends Task {
  id: TypedTaskId<Output>;
  output?: Output;
}

interface Startable {
  name: string;
  input: unknown;
  output: unknown;
}

type StartableOf<Each> =
  Each extends TypedAgent<infer Identity, infer Version, infer Input, infer Output>
    ? { name: Identity | `${Identity}@${Version}`; input: Input; output: Output }
    : never;

/** Nothing for a config whose agents are not written out in place, since the compiler then keeps only one's types. */
export type AgentsOf<Config> =
  Config extends TypedConfig<infer Agents extends Agent[]>
    ? number extends Agents['length']
      ? never
      : StartableOf<Agents[number]>
    : never;

type Named<Agents, Name> = Agents extends Startable ? (Name extends Agents['name'] ? Agents : never) : never;

type InputField<Input> = undefined extends Input ? { input?: Input } : { input: Input };

export interface TypedTasks<Agents extends Startable> {
  start<Name extends Agents['name']>(
    request: Omit<z.input<typeof StartTask>, 'agent' | 'input'> & { agent: Name } & InputField<
        Named<Agents, Name>['input']
      >,
  ): Promise<TypedTask<Named<Agents, Name>['output']>>;
  show<Output = Agents['output']>(
    id: TypedTaskId<Output>,
    request?: z.input<typeof ShowTask>,
  ): Promise<TypedTask<Output>>;
  wait<Output = Agents['output']>(
    id: TypedTaskId<Output>,
    request?: z.input<typeof AwaitTask>,
  ): Promise<TypedTask<Output>>;
}
