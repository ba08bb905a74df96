import type { Agent, Known } from '../../config/agent.ts';
import type { CheckedDecision, PastStep } from '../../domain/decision.ts';
import type { PastAnswer } from '../../domain/model-answer.ts';
import type { StepStatus } from '../../domain/words.ts';

const SUCCEEDED: readonly StepStatus[] = ['read', 'executed', 'verified'];

/** How many steps an answer has become so far. They follow one another from `seen.steps`. */
export function stepsTaken({ decisions, taken }: PastAnswer): number {
  return decisions.slice(0, taken).filter((decision) => 'call' in decision).length;
}

function isHarmless(agent: Agent, decision: CheckedDecision): boolean {
  const tool = 'call' in decision ? agent.tools.find(({ name }) => name === decision.call) : undefined;
  return tool?.effect === 'read' && !tool.builtIn;
}

/** In shadow and draft the rest goes on too, so that all of what the agent would have done is recorded. */
function wentAsPlanned({ status, error }: PastStep): boolean {
  return status === 'shadowed' || status === 'drafted' || (SUCCEEDED.includes(status) && !error);
}

/**
 * The next decision of the last answer, if it still stands. The model chose it before it saw any result, so it falls
 * with anything that the model did not expect: a message, another's step, a loop warning, or, unless it only reads, an
 * earlier call that went wrong.
 */
export function queuedDecision(
  agent: Agent,
  answer: PastAnswer | undefined,
  known: Known,
): CheckedDecision | undefined {
  const decision = answer?.decisions[answer.taken];
  if (!answer || !decision) return undefined;
  const since = known.steps.slice(answer.seen.steps);
  const hasNews =
    known.messages.length > answer.seen.messages ||
    since.length !== stepsTaken(answer) ||
    since.some(({ warning }) => warning !== undefined);
  return !hasNews && (since.every(wentAsPlanned) || isHarmless(agent, decision)) ? decision : undefined;
}
