import type { Scenario } from './scenario.ts';

export const drain: Scenario = {
  name: 'drain',
  summary: 'SIGTERM of a worker in mid-call: it finishes its calls, exits with 0 and cancels nothing',
  async run(round) {
    const { random, clock } = round;
    const held = await round.gather(round.plan(), ({ plan }) => {
      return `${plan.fails ? 'undo' : 'write'}:${random.pick(['before-send', 'after-effect'] as const)}`;
    });
    const pid = round.busiest(held.map(({ arrival }) => arrival?.pid));
    // This fault excuses no timeout: a call that a draining worker loses counts as a false one.
    round.inject(
      'worker told to stop',
      round.calls((call) => call.pid === pid),
    );
    const worker = round.workers.end(pid, 'SIGTERM');
    await clock.until(() => worker.output().includes('The worker is draining') || !worker.running);
    for (const trap of held) trap.release();

    if (!(await clock.until(() => !worker.running))) worker.kill();
    const { code, signal } = await worker.exited;
    if (code !== 0) round.fail(`The worker did not drain: it ended with ${signal ?? code}.`);
  },
};
