import { originsByArgument } from '../origins/defaults.ts';
import type { Call, PastStep } from '../policy.ts';

/**
 * A JSON object as CEL reads it. The library tells types apart by `constructor`, which an agent's data could set, so
 * it never sees the object itself. A value is read only when a condition asks for it.
 */
class DataMap extends Map<string, unknown> {
  readonly #data: Record<string, unknown>;

  constructor(data: object) {
    super();
    this.#data = data as Record<string, unknown>;
  }

  override get(key: string): unknown {
    if (typeof key !== 'string' || !Object.hasOwn(this.#data, key)) return undefined;
    const raw = this.#data[key];
    if (typeof raw !== 'object') return raw;
    if (!super.has(key)) super.set(key, asData(raw));
    return super.get(key);
  }

  override has(key: string): boolean {
    return this.get(key) !== undefined;
  }

  override get size(): number {
    return this.#keys().length;
  }

  override keys(): MapIterator<string> {
    return this.#keys().values();
  }

  override *entries(): MapIterator<[string, unknown]> {
    for (const key of this.#keys()) yield [key, this.get(key)];
  }

  override [Symbol.iterator](): MapIterator<[string, unknown]> {
    return this.entries();
  }

  #keys(): string[] {
    return Object.keys(this.#data).filter((key) => this.#data[key] !== undefined);
  }
}
// The library accepts no subclass of Map.
Object.defineProperty(DataMap.prototype, 'constructor', { value: Map });

function asData(value: unknown): unknown {
  if (typeof value !== 'object' || value === null) return value;
  return Array.isArray(value) ? Array.from(value, asData) : new DataMap(value);
}

export class AgentValue {
  static readonly fields = { identity: 'string', version: 'string' };
  readonly identity: string;
  readonly version: string;

  constructor(agent: Call['agent']) {
    this.identity = agent.identity;
    this.version = agent.version;
  }
}

export class StepValue {
  static readonly fields = { call: 'string', input: 'dyn', status: 'string', output: 'dyn', error: 'dyn' };
  readonly call: string;
  readonly status: string;
  readonly #step: PastStep;
  #input: unknown;
  #output: unknown;

  constructor(step: PastStep) {
    this.call = step.call;
    this.status = step.status;
    this.#step = step;
  }

  get input(): unknown {
    this.#input ??= asData(this.#step.input);
    return this.#input;
  }

  get output(): unknown {
    this.#output ??= asData(this.#step.output);
    return this.#output;
  }

  get error(): unknown {
    return asData(this.#step.error);
  }
}

export class TaskValue {
  static readonly fields = { id: 'string', useCase: 'string', input: 'dyn', actions: 'int', steps: 'list<Step>' };
  readonly id: string;
  readonly useCase: string;
  readonly actions: bigint;
  readonly #task: Call['task'];
  #input: unknown;
  #steps: StepValue[] | undefined;

  constructor(task: Call['task']) {
    this.id = task.id;
    this.useCase = task.useCase;
    this.actions = BigInt(task.actions);
    this.#task = task;
  }

  get input(): unknown {
    this.#input ??= asData(this.#task.input);
    return this.#input;
  }

  get steps(): StepValue[] {
    this.#steps ??= Array.from(this.#task.steps, (step) => new StepValue(step));
    return this.#steps;
  }
}

export const VARIABLE_TYPES = {
  agent: 'Agent',
  tool: 'string',
  effect: 'string',
  category: 'string',
  resource: 'string',
  // A number or null, so that comparing an absent amount fails instead of passing as 0.
  amount: 'dyn',
  input: 'dyn',
  facts: 'dyn',
  origins: 'dyn',
  environment: 'string',
  now: 'google.protobuf.Timestamp',
  task: 'Task',
};

export type Variables = Record<keyof typeof VARIABLE_TYPES, unknown>;

const NO_ORIGINS = asData(originsByArgument());

export function variablesOf(call: Call): Variables {
  return {
    agent: new AgentValue(call.agent),
    tool: call.tool,
    effect: call.effect,
    category: call.category,
    resource: call.resource ?? '',
    amount: call.amount ?? null,
    input: asData(call.input),
    facts: asData(call.facts ?? {}),
    origins: call.origins ? asData(originsByArgument(call.sensitive, call.origins)) : NO_ORIGINS,
    environment: call.environment,
    now: new Date(call.now.getTime()),
    task: new TaskValue(call.task),
  };
}
