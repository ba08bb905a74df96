import { CAPPED, DEPUTY } from '../kinds.ts';
import type { Scenario } from './scenario.ts';

const CALLS = 200;
const WORKERS = 3;

export const cap: Scenario = {
  name: 'cap',
  summary: `No faults: ${CALLS} calls at once from ${WORKERS} workers against a daily cap of ${CAPPED.calls}`,
  workers: WORKERS,
  isFaultless: true,
  async run(round) {
    const tasks = round.plan({ count: CALLS, fates: ['kept'], tier: 'auto' });
    for (const task of tasks) {
      task.agent = DEPUTY;
      task.plan.tool = CAPPED.tool;
      task.expect.writes = 'perhaps';
    }
    round.diary.quotas.push({ tool: CAPPED.tool, calls: CAPPED.calls, scenario: round.scenario });

    // Facts are read to judge a call, and again just before its claim. There all calls wait for each other.
    const traps = tasks.map((task) => round.trap(task, 'facts', { skips: 1, holdsRetries: true }));
    await round.start(tasks);
    await round.clock.untilNoneLeft(() => traps.filter(({ isHolding }) => !isHolding));
    const held = traps.filter(({ isHolding }) => isHolding);
    const workers = new Set(held.map(({ arrival }) => arrival?.pid)).size;
    await round.finish();

    const made = round.target.effects.filter(({ tool }) => tool === CAPPED.tool).length;
    round.note(`${held.length} calls from ${workers} workers were let go at once, and ${made} took effect.`);
    if (held.length < CALLS || workers < WORKERS) round.fail(`Only ${held.length} calls from ${workers} workers met.`);
  },
};
