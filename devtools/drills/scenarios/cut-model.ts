import { CLERK, DEPUTY } from '../kinds.ts';
import type { DrillTask, Round } from '../round.ts';
import type { Trap } from '../target/barrier.ts';
import type { Scenario } from './scenario.ts';

async function cut(round: Round, tasks: DrillTask[], models: string[]): Promise<Trap[]> {
  const held = await round.gather(tasks, () => round.random.pick(['first-decision', 'last-decision'] as const));
  round.inject(
    'model cut',
    held.map((trap) => round.hit(trap)),
  );
  for (const model of models) round.target.model.cut.add(model);
  for (const trap of held) trap.release();
  return held;
}

export const cutModel: Scenario = {
  name: 'cut-model',
  summary: "The agent's model is cut and its fallback takes over; then both are cut, and a person completes the tasks",
  async run(round, { api }) {
    const count = Math.ceil(round.size / 2);
    const reassigned = round.plan({ count });
    for (const task of reassigned) task.expect.shows = 'task.reassigned';
    await cut(round, reassigned, [CLERK]);
    await round.finish();
    round.target.model.cut.clear();

    const handedOver = round.plan({ count });
    const held = await cut(round, handedOver, [CLERK, DEPUTY]);
    const completions = handedOver.map(async ({ id, expect }) => {
      const hasWritten = held.some(({ taskId, point }) => taskId === id && point === 'last-decision');
      Object.assign(expect, { ends: ['completed'], writes: hasWritten ? 'once' : 'never', shows: 'task.handed_over' });
      const isHandedOver = async () => (await api.tasks.show(id, { maxSteps: 0 })).status === 'handed_over';
      if (await round.clock.until(isHandedOver, { everyMs: 500 })) await api.tasks.complete(id, { output: 'by hand' });
    });
    await Promise.all(completions);
    round.target.model.cut.clear();
  },
};
