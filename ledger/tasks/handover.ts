import type { AgentManifest } from '../../domain/manifest.ts';
import { rulesOf } from '../../domain/waits.ts';
import { agentName } from '../../domain/words.ts';
import { raiseAlert } from '../alerts/alerts.ts';
import type { TaskRow } from '../store/tables.ts';
import { closeDelegation, ringDescendants } from '../teams/family.ts';
import type { TaskChange } from './change.ts';
import { resetTries } from './retry.ts';
import { dropOpenStep } from './steps.ts';
import { closeWait, isHandedOver, openWait } from './waits.ts';

/** Agents may name each other as fallback, so a task changes hands only so often before it goes to a person. */
const MAX_FALLBACKS = 3;

async function releaseAgent(change: TaskChange, code: string, what: string): Promise<void> {
  await closeDelegation(change);
  await dropOpenStep(change, code, what);
  change.task.turn += 1;
  resetTries(change);
}

/** Gives the task, with its steps and drafts, to a person. Nothing is undone. */
export async function handOver(change: TaskChange, reason: string, summary: string): Promise<void> {
  if (change.task.ending || isHandedOver(change)) return;
  for (const wait of change.pending('question', 'suspension'))
    if (!rulesOf(wait).survivesHandover) closeWait(change, wait, 'expired');
  await releaseAgent(change, 'handed_over', 'The task was handed over to a person');
  const detailRef = change.sealText(summary);
  const deadlineAt = change.now + change.agent.limits.suspendedMs;
  const wait = openWait(change, { kind: 'handover', reason, detailRef, deadlineAt });
  change.note('task.handed_over', { reason }, { summary: detailRef });
  const message = `The task needs a person (${reason}). Complete, resume or cancel it.`;
  await raiseAlert(change, { kind: 'handed_over', occasion: wait.id, message });
}

/** The only way in which a task's pinned fingerprint changes. Each earlier step stays with the agent that made it. */
export async function reassign(
  change: TaskChange,
  to: AgentManifest,
  reason: string,
  summary: string | undefined,
): Promise<void> {
  const { task, agent } = change;
  const { identity, version, fingerprint } = to;
  await releaseAgent(change, 'reassigned', `The task went to ${agentName(to)}`);
  // Its descendants are bound by its agent's rights, and may have been held with that agent.
  await ringDescendants(change);
  Object.assign(task, {
    identity,
    version,
    fingerprint,
    isUnserved: 0,
    loopFrom: task.stepCount,
  } satisfies Partial<TaskRow>);
  const data = { reason, from: agentName(agent), to: agentName(to), fingerprint };
  change.note('task.reassigned', data, { summary: change.sealReason(summary) });
}

/** The business goes on without the agent: through its fallback if that can work, and through a person if not. */
export async function goOnWithoutAgent(change: TaskChange, reason: string, summary: string): Promise<void> {
  const { task, agent, rights } = change;
  const fallback = agent.fallback === undefined ? undefined : rights.find(agent.fallback);
  const canTakeOver =
    fallback?.useCases.includes(task.useCase) &&
    fallback.fingerprint !== agent.fingerprint &&
    !rights.suspensionOf(fallback) &&
    task.fallbacks < MAX_FALLBACKS;
  // What a person has to answer or look into does not go away with the agent.
  const needsPerson = change.pending('question', 'suspension').length > 0;
  if (!fallback || !canTakeOver || needsPerson) return handOver(change, reason, summary);

  task.fallbacks += 1;
  await reassign(change, fallback, reason, summary);
}
