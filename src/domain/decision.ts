import { z } from 'zod';
import type { Json, JsonObject } from './json.ts';
import { AbstentionReason, type Effect, type StepStatus, Text } from './words.ts';

export const FailureCode = z
  .string()
  .regex(/^[\w.:-]{1,100}$/, 'must be a code of 1 to 100 letters, digits and _ . : -');

/** Each kind of decision, by the key that marks it. */
export const DECISIONS = {
  call: z.strictObject({ call: z.string(), input: z.unknown().optional() }),
  done: z.strictObject({ done: z.unknown() }),
  ask: z.strictObject({ ask: Text }),
  abstain: z.strictObject({ abstain: AbstentionReason, detail: z.string().optional() }),
  handOver: z.strictObject({ handOver: Text }),
  fail: z.strictObject({ fail: FailureCode, detail: z.string().optional() }),
};

/** What the agent wants next. */
export type Decision = z.infer<(typeof DECISIONS)[keyof typeof DECISIONS]>;

export interface StepError {
  code: string;
  message: string;
  /** The rule or cap behind a denial. */
  rule?: string;
}

/** A step as the agent and the policy see it: unmasked. */
export interface PastStep {
  call: string;
  input: Json;
  status: StepStatus;
  output?: Json;
  error?: StepError;
  /** The index of the step that an approver edited into this one. */
  editedFrom?: number;
}

export interface Message {
  from: string;
  message: string;
  /** The question or the suspension that this answers. */
  question?: string;
}

export interface OfferedTool {
  name: string;
  description: string;
  inputSchema: JsonObject;
  effect: Effect;
}
