import { type Action, SETTLE_MS } from '../kinds.ts';
import type { Round } from '../round.ts';
import type { Arrival, Place, Trap } from '../target/barrier.ts';
import { PER_CALL_SCALE, type Scenario } from './scenario.ts';

/** Runs tasks, and catches the first attempt of each write and each undo at one place. */
async function eachCall(
  round: Round,
  place: Place,
  strike: (trap: Trap, arrival: Arrival, lateMs: number) => void | Promise<void>,
): Promise<void> {
  const tasks = round.plan({ count: round.size * PER_CALL_SCALE });
  const strikes = tasks.map(async (task) => {
    const actions: Action[] = task.plan.fails ? ['write', 'undo'] : ['write'];
    const traps = actions.map((action) => round.trap(task, `${action}:${place}`));
    const lateMs = round.random.between(100, SETTLE_MS - 500);
    for (const trap of traps) {
      const arrival = await round.reached(trap);
      if (arrival) await strike(trap, arrival, lateMs);
    }
  });
  await Promise.all([round.start(tasks), ...strikes]);
}

export const dropResponse: Scenario = {
  name: 'drop-response',
  summary: 'The target acts on a write or an undo, then closes the connection with no response',
  isPlain: true,
  run: (round) =>
    eachCall(round, 'after-effect', (trap) => {
      round.inject('response dropped', round.heldBy(trap));
      trap.release('drop');
    }),
};

export const delayRequest: Scenario = {
  name: 'delay-request',
  summary: 'A write or an undo takes effect after its timeout, within settleMs',
  run: (round) =>
    eachCall(round, 'on-arrival', async (trap, { at, deadlineAt = at }, lateMs) => {
      round.inject('request delayed', round.heldBy(trap));
      await round.clock.pause(deadlineAt + lateMs - Date.now());
      trap.release();
    }),
};
