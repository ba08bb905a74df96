import { z } from 'zod';
import type { Json, JsonFault, JsonObject } from './json.ts';
import type { Effect, StepStatus } from './words.ts';
import { AbstentionReason, Text } from './words.ts';

export const FailureCode = z
  .string()
  .regex(/^[\w.:-]{1,100}$/, 'must be a code of 1 to 100 letters, digits and _ . : -');

/** What `decide` is to be given at its next decision. Without it, the last one stands. */
const state = z.unknown().optional();

/** Each kind of decision, by the key that marks it. */
export const DECISIONS = {
  call: z.strictObject({ call: z.string(), input: z.unknown().optional(), state }),
  done: z.strictObject({ done: z.unknown(), accept: z.array(z.string()).optional(), state }),
  ask: z.strictObject({ ask: Text, state }),
  abstain: z.strictObject({ abstain: AbstentionReason, detail: z.string().optional(), state }),
  handOver: z.strictObject({ handOver: Text, state }),
  fail: z.strictObject({ fail: FailureCode, detail: z.string().optional(), retryable: z.boolean().optional(), state }),
};

/** What the agent wants next. */
export type Decision = z.infer<(typeof DECISIONS)[keyof typeof DECISIONS]>;

/** A decision whose values have been checked to be JSON. A call whose input is not comes with the `fault`. */
export type CheckedDecision = { state?: Json } & (
  | { call: string; input: Json; fault?: JsonFault }
  | { done: Json; accept?: string[] | undefined }
  | Exclude<Decision, { call: string } | { done: unknown }>
);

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
  /** Set when a character of a result was replaced, or the step looks like a loop for the last time before the task is stopped. */
  warning?: string;
}

export interface Message {
  /** A person's subject, a task's ID, or `Palier`. */
  from: string;
  message: string;
  /** For mail from a task: its ID, and whether this is the first decision to see it. */
  id?: string;
  isNew?: boolean;
  /** For a notice from Palier: what went wrong, and with which message. */
  error?: { code: string; messageId?: string; to?: string };
  /** The question or the suspension that this answers. */
  question?: string;
}

export interface OfferedTool {
  name: string;
  description: string;
  inputSchema: JsonObject;
  effect: Effect;
}

/** The marker, perhaps in Markdown emphasis, with the space that French puts before a colon. */
const MARKER = /^[\s*_#>`]*(?:FAILURE|[ÉE]CHEC)[*_`]*\s?:[\s*_`]*/u;
const TYPE = /^(?:type\s?[=:]\s?)?[[(<]?([\p{L}\p{N}][\p{L}\p{N}_.-]{0,99})[\])>]?[\s*_`]*[-–—:|,;]*\s*/iu;

/** How a sentence opens, where a type was expected. */
const PROSE =
  /^(?:(?:the|an?|i|we|it|there|this|no|not|could|cannot|unable|l[ae]s?|une?|je|nous|il|pas|impossible)\s+\p{L}|[lj]['’])/iu;

/** The codes of the failures that stand for an answer that was no use. Any other is one that the agent chose. */
export const UNUSABLE = {
  decision: 'invalid_decision',
  output: 'invalid_output',
  emptyEnding: 'empty_ending',
  untypedEnding: 'invalid_ending',
} as const;

export interface TextFailure {
  code: string;
  message: string;
}

function codeFrom(type: string): string {
  return type
    .normalize('NFD')
    .replace(/[^\w.-]/g, '')
    .replace(/[._-]+$/, '')
    .toLowerCase();
}

/** The failure that an agent's last words report, if they do. Words that say nothing are a failure too. */
export function failureIn(ending: string): TextFailure | undefined {
  const text = ending.normalize('NFC');
  if (text.trim() === '') return { code: UNUSABLE.emptyEnding, message: 'The agent ended without a result.' };
  const marker = MARKER.exec(text)?.[0];
  if (marker === undefined) return undefined;

  const rest = text.slice(marker.length);
  const [typed = '', type = ''] = TYPE.exec(rest) ?? [];
  const code = codeFrom(type);
  if (code === '' || PROSE.test(rest))
    return { code: UNUSABLE.untypedEnding, message: `The agent reported a failure without its type: ${text.trim()}` };
  return { code, message: rest.slice(typed.length).trim() || code };
}
