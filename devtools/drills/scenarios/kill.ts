import type { Fate, Round } from '../round.ts';
import type { CallPoint, Place } from '../target/barrier.ts';
import type { Scenario } from './scenario.ts';

const PLACES: Place[] = ['before-send', 'on-arrival', 'after-effect', 'before-record'];

async function killAt(round: Round, points: CallPoint[], fates?: Fate[]): Promise<void> {
  const held = await round.gather(round.plan({ fates }), () => round.random.pick(points));
  await round.kill(round.busiest(held.map(({ arrival }) => arrival?.pid)));
}

export const killBeforeSend: Scenario = {
  name: 'kill-before-send',
  summary: 'SIGKILL of a worker whose writes are claimed and not yet sent',
  isPlain: true,
  run: (round) => killAt(round, ['write:before-send']),
};

export const killAfterEffect: Scenario = {
  name: 'kill-after-effect',
  summary: 'SIGKILL of a worker whose writes have taken effect and are not yet answered',
  isPlain: true,
  run: (round) => killAt(round, ['write:after-effect']),
};

export const killBeforeRecord: Scenario = {
  name: 'kill-before-record',
  summary: 'SIGKILL of a worker that has the answers and has not recorded them',
  isPlain: true,
  run: (round) => killAt(round, ['write:before-record']),
};

export const killDuringUndo: Scenario = {
  name: 'kill-during-undo',
  summary: 'SIGKILL of a worker in the middle of undos, before and after their effects',
  isPlain: true,
  run: (round) => killAt(round, ['undo:before-send', 'undo:after-effect', 'undo:before-record'], ['undone']),
};

export const killAwaitingApproval: Scenario = {
  name: 'kill-awaiting-approval',
  summary: 'SIGKILL of the worker that holds the workflows of tasks awaiting approval',
  async run(round) {
    const held = await round.gather(round.plan({ tier: 'approval' }), () => 'approval');
    const { workerOf } = round.target.model;
    const pid = round.busiest(held.map(({ taskId }) => workerOf.get(taskId)));
    await round.kill(
      pid,
      held.filter(({ taskId }) => workerOf.get(taskId) === pid).map((trap) => round.hit(trap)),
    );
  },
};

export const killAtRandom: Scenario = {
  name: 'kill-random',
  summary: 'SIGKILL of a worker at a random moment, while tasks run freely against a slow target',
  isPlain: true,
  async run(round) {
    const { random, clock } = round;
    const tasks = round.plan();
    const slowCalls = tasks.flatMap((task) =>
      (task.plan.fails ? (['write', 'undo'] as const) : (['write'] as const)).map(async (action) => {
        const trap = round.trap(task, `${action}:${random.pick(PLACES)}`);
        const slowMs = random.between(100, 1200);
        await clock.until(() => trap.arrival !== undefined || trap.isReleased);
        await clock.pause(slowMs);
        trap.release();
      }),
    );
    const [afterMs, choice] = [random.between(0, 1000), random.between(0, 1000)];
    const strike = async (): Promise<void> => {
      await clock.until(() => round.calls().length > 0);
      await clock.pause(afterMs);
      await clock.until(() => round.calls().length > 0, { withinMs: 5000 });
      const pids = round.target.inFlight().map(({ pid }) => pid);
      await round.kill(round.busiest([pids[choice % pids.length]]));
      round.target.barrier.releaseAll();
    };
    await Promise.all([round.start(tasks), strike(), ...slowCalls]);
  },
};
