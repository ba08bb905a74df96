import { randomUUID } from 'node:crypto';
import type { Client } from '@temporalio/client';
import { hasEnded } from '../../../domain/words.ts';
import type { DrillTask, Round } from '../round.ts';
import type { Stack } from '../stack/stack.ts';
import type { Point, Trap } from '../target/barrier.ts';
import { PER_CALL_SCALE, type Scenario } from './scenario.ts';

/** Rewinds to the first workflow task. Temporal delivers every later signal again, an approval's too. */
async function rewind(client: Client, workflowId: string): Promise<void> {
  const { events } = await client.workflow.getHandle(workflowId).fetchHistory();
  const first = events?.find((event) => event.workflowTaskCompletedEventAttributes);
  await client.workflowService.resetWorkflowExecution({
    namespace: client.options.namespace,
    workflowExecution: { workflowId },
    workflowTaskFinishEventId: first?.eventId ?? null,
    reason: 'A fault drill',
    requestId: randomUUID(),
  });
}

async function resetAt(round: Round, { temporal }: Stack, trap: Trap, fault: string): Promise<void> {
  if (!(await round.reached(trap))) return;
  const injection = round.inject(fault, round.heldBy(trap), { taskId: trap.taskId });
  await rewind(temporal.client, trap.taskId);
  injection.until = Date.now();
  trap.release();
}

/** Temporal forgets a cancellation in a reset. Here it has to hold while the task's write is being undone. */
async function resetWhileUndoing(round: Round, stack: Stack, task: DrillTask): Promise<void> {
  const [written, undoing] = [round.trap(task, 'last-decision'), round.trap(task, 'undo:after-effect')];
  if (!(await round.reached(written))) return;
  task.expect.ends = ['cancelled'];
  await stack.api.tasks.cancel(task.id);
  await resetAt(round, stack, undoing, 'cancelled workflow reset');
}

/** The task has ended, so this hits no work in flight. Its write must still never run. */
async function resetOnceCancelled(round: Round, { api, temporal }: Stack, task: DrillTask): Promise<void> {
  const asking = round.trap(task, 'approval');
  if (!(await round.reached(asking))) return;
  Object.assign(task.expect, { ends: ['cancelled'], writes: 'never' });
  await api.tasks.cancel(task.id);
  const workflow = temporal.client.workflow.getHandle(task.id);
  const isClosed = async (): Promise<boolean> =>
    (await workflow.describe()).status.name === 'COMPLETED' && hasEnded((await api.tasks.show(task.id)).status);
  await round.clock.until(isClosed, { everyMs: 250 });

  round.inject('cancelled workflow reset', []);
  await rewind(temporal.client, task.id);
  asking.release();
  if (!(await round.clock.until(isClosed, { everyMs: 250 }))) task.expect.isOverdue = true;
}

function play(round: Round, stack: Stack, task: DrillTask): Promise<void> {
  const isCancelled = round.random.between(1, 4) === 1;
  if (isCancelled) return (task.fate === 'irreversible' ? resetOnceCancelled : resetWhileUndoing)(round, stack, task);
  // At the last decision the approval has been used, and the write has happened.
  const points: Point[] = ['approval', 'write:before-send', 'write:after-effect', 'last-decision', 'last-decision'];
  if (task.plan.fails) points.push('undo:before-send', 'undo:after-effect');
  return resetAt(round, stack, round.trap(task, round.random.pick(points)), 'workflow reset');
}

export const reset: Scenario = {
  name: 'reset',
  summary: 'Each workflow is reset to its start: in mid-call, awaiting approval, past a used approval, or cancelled',
  async run(round, stack) {
    const tasks = round.plan({ count: round.size * PER_CALL_SCALE, tier: 'approval' });
    await Promise.all([...tasks.map((task) => play(round, stack, task)), round.start(tasks)]);
  },
};
