import { cpus } from 'node:os';
import type { Scenario } from './scenario.ts';

const SCALE = 10;

function cpuTimes(): { idle: number; all: number } {
  const times = cpus().map((cpu) => cpu.times);
  const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);
  return { idle: sum(times.map(({ idle }) => idle)), all: sum(times.flatMap((time) => Object.values(time))) };
}

export const load: Scenario = {
  name: 'load',
  summary: 'No faults: many tasks at once against a slow target, to count false timeouts',
  isFaultless: true,
  async run(round) {
    const tasks = round.plan({ count: round.size * SCALE });
    const before = cpuTimes();
    // Most calls outlast the heartbeat timeout, so only their heartbeats keep Temporal from giving them up.
    const slowCalls = tasks.map(async (task) => {
      const [trap, slowMs] = [round.trap(task, 'write:after-effect'), round.random.between(1500, 3500)];
      if (await round.reached(trap)) await round.clock.pause(slowMs);
      trap.release();
    });
    await Promise.all([...tasks.map((task) => round.start([task])), ...slowCalls]);
    await round.finish();

    const after = cpuTimes();
    const busy = Math.round(100 * (1 - (after.idle - before.idle) / (after.all - before.all)));
    round.note(`${tasks.length} tasks at once kept this machine's ${cpus().length} cores ${busy}% busy.`);
  },
};
