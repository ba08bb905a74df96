import type { Agent, DecideContext } from '../../config/agent.ts';
import type { CheckedDecision } from '../../domain/decision.ts';
import { PalierError } from '../../domain/errors.ts';
import { deadEnd, type PastAnswer } from '../../domain/model-answer.ts';
import { askModel } from './ask.ts';
import { queuedDecision } from './queue.ts';

/** No workflow stands behind a rehearsal, so the AI SDK tries again after a 429 or a 5xx. */
const MAX_RETRIES = 2;

/** The model loop with its answers in memory. It throws where a real task would be suspended. */
export function createModelRehearsal(agent: Agent): (context: DecideContext) => Promise<CheckedDecision> {
  const answers: PastAnswer[] = [];
  let room: number | undefined;

  async function ask(known: DecideContext): Promise<void> {
    const reply = await askModel(agent, { known, answers, room, signal: known.signal, maxRetries: MAX_RETRIES });
    if (reply.kind === 'overflow' && reply.room !== undefined) {
      room = reply.room;
      return;
    }
    if (reply.kind !== 'answer') throw new PalierError('unavailable', `The model gave no answer: ${reply.message}`);
    answers.push({ ...reply.answer, taken: 0 });
    const stuck = deadEnd(answers);
    if (stuck) throw new PalierError('unavailable', stuck);
  }

  return async (context) => {
    while (true) {
      const last = answers.at(-1);
      const decision = queuedDecision(agent, last, context);
      if (last && decision) {
        last.taken += 1;
        return decision;
      }
      await ask(context);
    }
  };
}
