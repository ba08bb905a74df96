import type { Decision, PastStep } from '../../../domain/decision.ts';
import type { Plan } from '../kinds.ts';
import type { Barrier } from './barrier.ts';
import type { Reply } from './http.ts';

export interface Prompt {
  /** Each agent has a model of its own name. */
  model: string;
  taskId: string;
  plan: Plan;
  statuses: PastStep['status'][];
  pid: number;
}

/** It believes Palier: a write reported as failed is proposed again, so a wrong report shows as a duplicate. */
function decisionOn({ plan, statuses }: Prompt): Decision {
  if (statuses.includes('denied')) return { done: 'denied' };
  if (!statuses.includes('executed')) return { call: plan.tool, input: plan.input };
  return plan.fails ? { fail: 'as_planned' } : { done: 'written' };
}

/** Stands in for the agents' models, on the target's port. */
export class Model {
  /** The models that cannot be reached. */
  readonly cut = new Set<string>();
  /** The worker that last asked about each task, and so holds its workflow. */
  readonly workerOf = new Map<string, number>();
  readonly #barrier: Barrier;

  constructor(barrier: Barrier) {
    this.#barrier = barrier;
  }

  async answer(prompt: Prompt): Promise<Reply> {
    const { taskId, pid } = prompt;
    const decision = decisionOn(prompt);
    this.workerOf.set(taskId, pid);
    await this.#barrier.pass(taskId, 'call' in decision ? 'first-decision' : 'last-decision', { pid });
    return this.cut.has(prompt.model) ? 'drop' : { body: decision };
  }
}
