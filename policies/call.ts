import type { Json } from '../domain/json.ts';
import type { Effect } from '../domain/words.ts';

/** An earlier step of the task. `input` and `output` may be getters: they are read only if a condition asks. */
export interface PastStep {
  call: string;
  input: Json;
  status: string;
  output?: Json | undefined;
  error?: { code: string; message: string } | undefined;
}

/** Everything that a policy may know of one proposed call. */
export interface Call {
  agent: { identity: string; version: string };
  tool: string;
  effect: Effect;
  category: string;
  resource: string | undefined;
  amount: number | undefined;
  input: Json;
  facts: Json | undefined;
  environment: string;
  now: Date;
  task: { id: string; useCase: string; input: Json; actions: number; steps: PastStep[] };
}
