import { hasEnded } from '../../../domain/words.ts';
import type { DrillTask, Round } from '../round.ts';
import type { Stack } from '../stack/stack.ts';
import type { Point } from '../target/barrier.ts';
import { PER_CALL_SCALE, type Scenario } from './scenario.ts';

async function play(round: Round, { api, temporal }: Stack, task: DrillTask): Promise<void> {
  const points: Point[] = ['approval', 'write:before-send', 'write:after-effect', 'last-decision'];
  const point = round.random.pick<Point>(task.plan.fails ? [...points, 'undo:after-effect'] : points);
  const trap = round.trap(task, point);
  if (!(await round.reached(trap))) return;
  if (point !== 'undo:after-effect') task.expect.ends = ['cancelled'];
  if (point === 'approval') task.expect.writes = 'never';
  if (point === 'write:before-send') task.expect.writes = 'perhaps';

  const injection = round.inject('workflow terminated', round.heldBy(trap), { taskId: task.id });
  await temporal.client.workflow.getHandle(task.id).terminate('A fault drill');
  injection.until = Date.now();
  // A decision that came before the termination is noticed could rightly complete the task.
  if (point === 'last-decision') {
    const isClosed = async () => hasEnded((await api.tasks.show(task.id, { maxSteps: 0 })).status);
    if (!(await round.clock.until(isClosed, { everyMs: 1000 }))) task.expect.isOverdue = true;
  }
  trap.release();
}

export const terminate: Scenario = {
  name: 'terminate',
  summary: 'Each workflow is terminated in Temporal: its task is closed, its approval withdrawn, its write undone',
  async run(round, stack) {
    const tasks = round.plan({ count: round.size * PER_CALL_SCALE, tier: 'approval' });
    await Promise.all([...tasks.map((task) => play(round, stack, task)), round.start(tasks)]);
  },
};
