import type { CheckedDecision } from '../../domain/decision.ts';
import type { Json, JsonFault } from '../../domain/json.ts';
import { agentName } from '../../domain/words.ts';
import { markTaken } from '../messages/messages.ts';
import { finish } from '../teams/advance.ts';
import type { TaskChange } from './change.ts';
import { failTask } from './ending.ts';
import { goOnWithoutAgent, handOver } from './holds.ts';
import { addStep, stopStep } from './steps.ts';
import { openWait, resetTries, retryLater, suspend } from './waits.ts';

export type { CheckedDecision };

/** What the agent was shown, as far as that bears on whether its decision still stands. */
export interface Shown {
  newMail: readonly string[];
  hasChildAtWork: boolean;
}

async function recordCall(change: TaskChange, call: string, input: Json, fault: JsonFault | undefined): Promise<void> {
  const { maxSteps } = change.agent.limits;
  if (change.task.stepCount >= maxSteps) {
    return failTask(change, 'max_steps', `The agent wanted more than its limit of ${maxSteps} steps.`);
  }
  const step = addStep(change, call, input);
  if (step.effect === null) {
    const message = `${agentName(change.agent)} was not offered a tool named ${JSON.stringify(step.tool)}.`;
    await stopStep(change, step, 'denied', { code: 'unknown_tool', message });
  } else if (fault) {
    await stopStep(change, step, 'denied', { code: 'invalid_input', message: fault.message });
  }
}

/** Ends the agent's turn. Says false if the agent read a message that has since been given up, which voids its decision. */
export async function takeTurn(change: TaskChange, newMail: readonly string[]): Promise<boolean> {
  const isCurrent = await markTaken(change, newMail);
  change.task.turn += 1;
  if (!isCurrent) return false;
  change.actor = { subject: agentName(change.agent), keyId: null };
  resetTries(change);
  return true;
}

/** Stores what the agent wants before anything acts on it, so that a retry or a reset meets the same proposal. */
export async function recordDecision(change: TaskChange, decision: CheckedDecision, shown: Shown): Promise<void> {
  if (await takeTurn(change, shown.newMail)) await applyDecision(change, decision, shown.hasChildAtWork);
}

/** Only within a turn that has been taken. */
export async function applyDecision(
  change: TaskChange,
  decision: CheckedDecision,
  sawChildAtWork: boolean,
): Promise<void> {
  // It may repeat a secret, so nothing shows it.
  if (decision.state !== undefined) change.task.stateRef = change.seal(decision.state);
  if ('call' in decision) return recordCall(change, decision.call, decision.input, decision.fault);
  if ('done' in decision) return finish(change, decision.done, decision.accept ?? [], sawChildAtWork);
  if ('fail' in decision)
    return failTask(change, decision.fail, decision.detail ?? decision.fail, {
      retryable: decision.retryable ?? false,
    });
  if ('abstain' in decision) return suspend(change, decision.abstain, decision.detail ?? decision.abstain);
  if ('handOver' in decision) return handOver(change, 'agent_request', decision.handOver);
  const detailRef = change.seal(decision.ask);
  openWait(change, { kind: 'question', reason: 'question', detailRef });
  change.note('task.asked', {}, { question: detailRef });
}

/** A provider that says when to come back is waited for this long, even past `limits.unreachableMs`. */
const LONGEST_RETRY_AFTER_MS = 15 * 60_000;

/** The agent threw or did not answer. It is tried again until `limits.unreachableMs` has passed, and never too early. */
export async function recordUnreachable(
  change: TaskChange,
  code: string,
  message: string,
  retryAfterMs?: number,
): Promise<void> {
  const { task, now, agent } = change;
  change.note('decision.failed', { code, tries: task.tries + 1, retryAfterMs }, { reason: change.sealText(message) });
  const giveUpAt = (task.failingSince ?? now) + agent.limits.unreachableMs;
  const earliest = now + (retryAfterMs ?? 0);
  if (now < giveUpAt && earliest <= Math.max(giveUpAt, now + LONGEST_RETRY_AFTER_MS))
    return retryLater(change, giveUpAt, earliest);
  await goOnWithoutAgent(change, 'agent_unreachable', `${agentName(agent)} could not decide: ${message}`);
}
