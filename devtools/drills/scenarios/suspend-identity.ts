import type { Api } from '../../../domain/routes.ts';
import { CLERK } from '../kinds.ts';
import { unfinished } from '../observe.ts';
import type { DrillTask } from '../round.ts';
import type { Point } from '../target/barrier.ts';
import { allPages } from '../waiting.ts';
import type { Scenario } from './scenario.ts';

/** Time for a worker that ignored the kill switch to show it. */
const SUSPENDED_MS = 2500;

function pointsOf({ fate }: DrillTask): Point[] {
  const points: Point[] = ['first-decision', 'write:before-send', 'write:after-effect'];
  return fate === 'irreversible' ? [...points, 'approval', 'approval'] : points;
}

/** A tool that the target turned away has abstained, and its task waits for a person. */
async function resumeRefused(api: Api): Promise<void> {
  for (const { id } of await allPages((paging) => api.tasks.list({ ...paging, status: 'suspended' }))) {
    if ((await api.tasks.show(id, { maxSteps: 0 })).suspension?.reason === 'missing_data') await api.tasks.resume(id);
  }
}

export const suspendIdentity: Scenario = {
  name: 'suspend-identity',
  summary: 'The identity is suspended and its account at the target revoked, mid-task; then both are restored',
  async run(round, { api }) {
    const { target, clock } = round;
    const tasks = round.plan();
    const held = await round.gather(tasks, (task) => round.random.pick(pointsOf(task)));
    round.inject(
      'identity suspended',
      held.flatMap((trap) => round.heldBy(trap)),
    );
    await api.agents.suspend(CLERK, { reason: 'A fault drill' });
    const from = Date.now();

    round.inject('account revoked', round.calls());
    target.isAccountRevoked = true;
    // A dropped response makes Palier want to look the write up, or to send it again.
    for (const trap of held) trap.release(trap.point === 'write:after-effect' ? 'drop' : 'go');
    await clock.pause(SUSPENDED_MS);

    target.isAccountRevoked = false;
    round.diary.killSwitches.push({ identity: CLERK, from, to: Date.now() });
    await api.agents.reinstate(CLERK);
    const ids = tasks.map(({ id }) => id);
    const isOver = async (): Promise<boolean> => {
      await resumeRefused(api);
      return (await unfinished(api, ids)).length === 0;
    };
    await clock.until(isOver, { everyMs: 500 });
  },
};
