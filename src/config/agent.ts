import { z } from 'zod';
import type { Decision, Message, OfferedTool, PastStep } from '../domain/decision.ts';
import type { Json } from '../domain/json.ts';
import { LIMITS } from '../domain/limits.ts';
import type { AgentLimits, OutsideTerms } from '../domain/manifest.ts';
import type { TaskResult } from '../domain/team.ts';
import { validate } from '../domain/validate.ts';
import { AgentName, DurationMs, Name, Subject } from '../domain/words.ts';
import { Callback, CallMs, type TaskInfo, type Tool, ToolShape, ZodSchema } from './tool.ts';

/** All that an agent knows when it decides. Nothing in it is masked but the text of errors. */
export interface DecideContext {
  task: TaskInfo;
  objective: string;
  input: Json;
  steps: PastStep[];
  messages: Message[];
  /** The results of the tasks that this one came after, and how its children stand. */
  prerequisites: TaskResult[];
  children: TaskResult[];
  tools: OfferedTool[];
  /** Aborts at `limits.decisionMs`, or once the decision is no longer wanted. */
  signal: AbortSignal;
}

export interface Agent {
  identity: string;
  version: string;
  /** The subject who signs this agent's grants. */
  owner: string;
  tools: Tool[];
  decide(context: DecideContext): Decision | PromiseLike<Decision>;
  /** Part of the fingerprint: give the prompt that `decide` uses, so that changing it takes a new version. */
  instructions?: string;
  /** Default: `['default']`. */
  useCases?: string[];
  limits?: Partial<AgentLimits>;
  /** What `done` must hold. */
  output?: z.ZodType;
  /** Whether a failed task's reversible operations are undone. Default: `undo`. */
  onFailure?: 'undo' | 'keep';
  /** The agent that takes a task over when this one stays unreachable or suspended. Default: a person. */
  fallback?: string;
  /** Set by `defineOutsideAgent`. */
  outside?: OutsideTerms;
  /** The file of cases that this version must pass before any grant, relative to the config file. */
  criticalCases?: string;
  /** Runs `decide` as a local activity, which costs less. For decisions that take a second or so at most. */
  quick?: boolean;
}

export const DEFAULT_LIMITS: AgentLimits = {
  maxSteps: 50,
  maxRepeats: 2,
  deadlineMs: 7 * 86_400_000,
  decisionMs: 120_000,
  unreachableMs: 60_000,
  suspendedMs: 86_400_000,
  maxDepth: 3,
  maxChildren: 20,
  maxHops: 20,
  ackMs: 300_000,
};

/** Refuses each item of a list whose name an earlier item has. */
export function uniqueBy<Item>(nameOf: (item: Item) => string): (items: Item[], context: z.RefinementCtx) => void {
  return (items, context) => {
    const names = items.map(nameOf);
    names.forEach((name, at) => {
      if (names.indexOf(name) < at)
        context.addIssue({ code: 'custom', path: [at], message: `${name} is listed twice` });
    });
  };
}

export const AgentShape = z.strictObject({
  identity: Name,
  version: Name,
  owner: Subject,
  tools: z.array(ToolShape).superRefine(uniqueBy((tool) => tool.name)),
  decide: Callback,
  instructions: z.string().optional(),
  useCases: z.array(Name).min(1).optional(),
  limits: z
    .strictObject({
      maxSteps: z.int().positive().max(1_000_000),
      maxRepeats: z.int().positive(),
      deadlineMs: DurationMs,
      decisionMs: CallMs,
      unreachableMs: DurationMs,
      suspendedMs: DurationMs,
      maxDepth: z.int().positive().max(10),
      maxChildren: z.int().positive().max(LIMITS.pageSize),
      maxHops: z.int().positive(),
      ackMs: DurationMs,
    })
    .partial()
    .optional(),
  output: ZodSchema.optional(),
  onFailure: z.enum(['undo', 'keep']).optional(),
  fallback: AgentName.optional(),
  outside: z.strictObject({ idleMs: DurationMs, resendWindowMs: DurationMs }).optional(),
  criticalCases: z.string().min(1).optional(),
  quick: z.boolean().optional(),
});

/** Checks an agent's definition at once. */
export function defineAgent(agent: Agent): Agent {
  validate(AgentShape, agent, `Agent ${JSON.stringify(agent?.identity ?? '')}`, 'invalid_config');
  return agent;
}
