import { operationIdOf } from '../../domain/ids.ts';
import { agentName } from '../../domain/words.ts';
import type { TaskChange } from '../tasks/change.ts';
import { endTask } from '../tasks/ending.ts';
import { handOver } from '../tasks/handover.ts';

/** When the task of an outside agent completes for want of a call. No time counts while anything is pending. */
export function idleAt(change: TaskChange): number | undefined {
  const { task, agent, now } = change;
  if (!agent.outside || task.ending || task.sleep === 'blocked') return undefined;
  if (change.openStep || change.pending().length > 0) return undefined;
  return (change.hasNotes ? now : task.updatedAt) + agent.outside.idleMs;
}

async function wasOpenedByItsAgent({ tx, task }: TaskChange): Promise<boolean> {
  const first = await tx
    .selectFrom('outsideCalls')
    .innerJoin('steps', 'steps.id', 'outsideCalls.stepId')
    .select('steps.fingerprint')
    .where('stepId', '=', operationIdOf(task.id, 0))
    .executeTakeFirst();
  return first?.fingerprint === task.fingerprint;
}

export async function applyIdleness(change: TaskChange): Promise<void> {
  const at = idleAt(change);
  if (at === undefined || change.now < at) return;
  // No call can reach a task that was started for an outside agent, so completing it would claim work never done.
  if (!(await wasOpenedByItsAgent(change))) {
    const summary = `${agentName(change.agent)} is an outside agent. It opens its own tasks, and cannot be given one.`;
    return handOver(change, 'agent_unreachable', summary);
  }
  change.note('task.idle', { idleMs: change.agent.outside?.idleMs });
  endTask(change, { status: 'completed', output: null });
}
