import { TIMEOUT_MS } from '../kinds.ts';
import type { DrillTask } from '../round.ts';
import type { CallPoint } from '../target/barrier.ts';
import type { Scenario } from './scenario.ts';

const POINTS: CallPoint[] = ['write:before-send', 'write:on-arrival', 'write:after-effect'];

export const sameResource: Scenario = {
  name: 'same-resource',
  summary: 'SIGKILL of a worker while pairs of tasks, approved together, refund the same order',
  async run(round, { api }) {
    const { clock, random } = round;
    const firsts = round.plan({ fates: ['irreversible'] });
    const seconds = round.plan({ fates: ['irreversible'] });
    const pairs = firsts.map((first, at) => [first, seconds[at] as DrillTask] as const);
    for (const [first, second] of pairs) {
      first.plan.tool = `${first.kind}_refund`;
      Object.assign(second, { kind: first.kind, plan: first.plan });
      for (const task of [first, second]) task.expect.writes = 'perhaps';
    }

    const points = pairs.map(() => random.pick(POINTS));
    const writes = pairs.map((pair, at) => pair.map((task) => round.trap(task, points[at] as CallPoint)));
    // The approvals are all given at once, when each has been asked for on an order that is not yet refunded.
    for (const approval of await round.gather(pairs.flat(), () => 'approval')) approval.release();
    await clock.until(() => writes.every((pair) => pair.some(({ arrival }) => arrival)), {
      withinMs: TIMEOUT_MS - 2000,
    });
    const queued = (await api.tasks.list({ status: 'blocked', limit: 1000 })).items.length;
    await round.kill(round.busiest(writes.flat().map(({ arrival }) => arrival?.pid)));
    await round.finish();

    const refunded = pairs.filter(([{ plan }]) => round.target.effects.some(({ ref }) => ref === plan.input.ref));
    round.note(
      `${queued} tasks were queued behind a refund at the kill. ${refunded.length} of ${pairs.length} orders were refunded.`,
    );
    if (refunded.length < pairs.length) round.fail('An order that two tasks were to refund was refunded by neither.');
  },
};
