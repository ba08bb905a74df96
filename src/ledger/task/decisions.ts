import type { Decision } from '../../domain/decision.ts';
import type { Json, JsonFault } from '../../domain/json.ts';
import { agentName } from '../../domain/words.ts';
import { finish } from '../team/finishing.ts';
import { takeIn } from '../team/mailbox.ts';
import type { TaskChange } from './change.ts';
import { failTask } from './ending.ts';
import { goOnWithoutAgent, handOver } from './handover.ts';
import { resetTries, retryLater } from './retry.ts';
import { addStep, stopStep } from './steps.ts';
import { openWait, suspend } from './waits.ts';

/** A decision whose values have been checked to be JSON. A call whose input is not comes with the `fault`. */
export type CheckedDecision =
  | { call: string; input: Json; fault?: JsonFault }
  | { done: Json; accept?: string[] | undefined }
  | Exclude<Decision, { call: string } | { done: unknown }>;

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

/** Stores what the agent wants before anything acts on it, so that a retry or a reset meets the same proposal. */
export async function recordDecision(change: TaskChange, decision: CheckedDecision, shown: Shown): Promise<void> {
  const isCurrent = await takeIn(change, shown.newMail);
  change.task.turn += 1;
  // Its sender has been told that a message was not taken in, so no decision may rest on it.
  if (!isCurrent) return;
  change.actor = { subject: agentName(change.agent), keyId: null };
  resetTries(change);

  if ('call' in decision) return recordCall(change, decision.call, decision.input, decision.fault);
  if ('done' in decision) return finish(change, decision.done, decision.accept ?? [], shown.hasChildAtWork);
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

/** `decide` threw or did not answer. It is tried again until `limits.unreachableMs` has passed. */
export async function recordUnreachable(change: TaskChange, code: string, message: string): Promise<void> {
  const { task, now, agent } = change;
  change.note('decision.failed', { code, tries: task.tries + 1 }, { reason: change.sealText(message) });
  const giveUpAt = (task.failingSince ?? now) + agent.limits.unreachableMs;
  if (now < giveUpAt) return retryLater(change, giveUpAt);
  await goOnWithoutAgent(change, 'agent_unreachable', `${agentName(agent)} could not decide: ${message}`);
}
