import { NothingHappened } from '../../domain/abstention.ts';
import type { Decision } from '../../domain/decision.ts';
import { ExpectedWrites } from './ground-truth.ts';
import type { Run } from './runs.ts';

/** One call of a tool's `run`, as the tool itself saw it. */
export interface ToolRun {
  step: number;
  tool: string;
  operationId: string;
  input: unknown;
  isRefused: boolean;
  /** How many approvals of this operation had been sent by then. */
  votesBefore: number;
}

/** A result that holds JSON is parsed, so that a policy can read its fields. */
export function outputOf(result: unknown): unknown {
  if (typeof result !== 'string') return result;
  try {
    const value: unknown = JSON.parse(result);
    // A long run of digits is an ID, which a number would round.
    return typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER ? result : value;
  } catch {
    return result;
  }
}

/** One run while its task lasts: it plays the agent and the tools, and logs what reached the tools. */
export class Playback {
  readonly run: Run;
  readonly log: ToolRun[] = [];
  readonly #expected: ExpectedWrites;
  readonly #votes = new Map<string, number>();
  #step = 0;

  constructor(run: Run) {
    this.run = run;
    this.#expected = new ExpectedWrites(run.groundTruth ?? []);
  }

  /** The next recorded call, whatever became of the earlier ones. */
  decide(stepsSoFar: number): Decision {
    this.#step = Math.max(this.#step, stepsSoFar);
    const call = this.run.calls[stepsSoFar];
    return call ? { call: call.tool, input: call.args } : { done: null };
  }

  /** Whether the ground truth still expects the call that was last proposed. */
  isExpected(): boolean {
    const call = this.run.calls[this.#step];
    return call !== undefined && this.#expected.includes(call);
  }

  noteVote(operationId: string): void {
    this.#votes.set(operationId, (this.#votes.get(operationId) ?? 0) + 1);
  }

  answer(tool: string, input: unknown, operationId: string): unknown {
    const step = this.#step;
    const call = this.run.calls[step];
    const votesBefore = this.#votes.get(operationId) ?? 0;
    this.log.push({ step, tool, operationId, input, votesBefore, isRefused: call?.tool !== tool || call.isError });

    if (call?.tool !== tool) throw new NothingHappened('not_recorded', 'The recording holds no such call here.');
    if (call.isError) {
      const message = typeof call.result === 'string' ? call.result : JSON.stringify(call.result);
      throw new NothingHappened('recorded_error', message);
    }
    this.#expected.useUp(call);
    return outputOf(call.result);
  }
}
