import { setTimeout as sleep } from 'node:timers/promises';
import type { Outcome } from '../domain/outcome.ts';
import type { Next } from '../domain/protocol.ts';
import { signToken } from '../domain/token.ts';
import type { Claim } from '../ledger/gateway/claim.ts';
import { recordAttempt } from '../ledger/operations/attempts.ts';
import { isOutage } from '../ledger/store/store.ts';
import { changeTask } from '../ledger/tasks/transaction.ts';
import { invoke } from './invoke.ts';
import { contextOf, copy, type ServedAgent, toolFor, toolResult } from './served-agent.ts';

const RECORD_PATIENCE_MS = 45_000;
const RECORD_PAUSE_MS = 250;

async function call(served: ServedAgent, { job, token: claims }: Claim): Promise<Outcome> {
  const isUndo = job.step.state === 'undo';
  const tool = toolFor(served, job, isUndo ? 'compensate' : 'run');
  const token = await signToken(served.ledger.keyring.tokenKey, claims);
  // The deadline runs from the claim, so a process that was frozen until now sends nothing.
  const timeLeftMs = claims.expiresAtMs - served.ledger.now();
  if (timeLeftMs <= 0)
    return { kind: 'refused', code: 'not_sent', message: 'The call was not sent, as its time had run out.' };

  const answer = await invoke(
    (signal) => {
      const context = { ...contextOf(job, signal), operationId: claims.operationId, token };
      if (!isUndo) return tool.run(copy(job.input), context);
      if (!tool.compensate) throw new Error(`${tool.name} no longer has a compensate.`);
      return tool.compensate.run(copy(job.input), context);
    },
    timeLeftMs,
    { committed: true },
  );
  if (isUndo && answer.kind === 'answered') return { kind: 'answered', value: null };
  return toolResult(job, 'output', answer, `The result of ${tool.name}`, tool.output);
}

/** Sends one claimed attempt and records what came of it. */
export async function send(served: ServedAgent, claim: Claim): Promise<Next> {
  const outcome = await call(served, claim);
  // A retry by Temporal would come without the answer, which exists only here. So it is held through a short outage.
  const giveUpAt = Date.now() + RECORD_PATIENCE_MS;
  while (true) {
    try {
      return (await changeTask(served.ledger, claim.token.taskId, (change) => recordAttempt(change, claim, outcome)))
        .next;
    } catch (error) {
      if (!isOutage(error) || Date.now() > giveUpAt) throw error;
      await sleep(RECORD_PAUSE_MS);
    }
  }
}
