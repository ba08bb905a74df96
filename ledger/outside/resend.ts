import { chainOf } from '../journal/append.ts';
import type { StepRow } from '../store/tables.ts';
import type { TaskChange } from '../tasks/change.ts';
import type { OutsideAgent } from './keys.ts';
import { progressOf } from './progress.ts';

/** A write ends with its verification, which can come long after it has happened. */
async function endOf({ tx }: TaskChange, step: StepRow): Promise<number> {
  const entry = await tx
    .selectFrom('journal')
    .select('at')
    .where('chain', '=', chainOf(step.taskId))
    .where('type', 'in', ['step.verified', 'step.unverified'])
    .where('data', 'like', `%${step.id}%`)
    .executeTakeFirst();
  if (entry) return entry.at;
  const operation = tx.selectFrom('operations').select('settledAt').where('id', '=', step.id);
  return Number((await operation.executeTakeFirstOrThrow()).settledAt);
}

/** Whether a closed write still answers the same call. One that was refused changed nothing, and may pass by now. */
function stillAnswers({ rights, task, now }: TaskChange, agent: OutsideAgent, step: StepRow): boolean {
  if (step.hasHappened || step.status === 'rejected') return true;
  if (step.status !== 'shadowed' && step.status !== 'drafted') return false;
  return step.tier === (rights.grantFor(agent, task.useCase, String(step.category), now)?.tier ?? 'shadow');
}

/** The step of the earlier write that this one only repeats, in whichever of the key's tasks it was made. */
export async function resentStep(change: TaskChange, agent: OutsideAgent, digest: string): Promise<string | undefined> {
  await change.saveRows();
  const earlier = await change.tx
    .selectFrom('outsideCalls')
    .select('stepId')
    .where('digest', '=', digest)
    .orderBy('position', 'desc')
    .limit(1)
    .executeTakeFirst();
  if (!earlier) return undefined;
  const { step } = await progressOf(change.tx, earlier.stepId);
  if (step.isOpen) return earlier.stepId;
  const isRecent = change.now < (await endOf(change, step)) + agent.outside.resendWindowMs;
  return isRecent && stillAnswers(change, agent, step) ? earlier.stepId : undefined;
}
