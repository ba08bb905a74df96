import { deliverOutbox } from '../../ledger/outbox/outbox.ts';
import { clock } from './clock.ts';

const MAX_STEPS = 5000;

async function runAll(sim) {
  for (let steps = 0; steps < MAX_STEPS; steps += 1) {
    sim.abandonReplaced();
    const [message] = sim.target.network;
    const attempt = sim.attempts.find(({ canStep }) => canStep);
    const task = [...sim.runs.keys()].find((id) => sim.canRun(id));
    if (message) await sim.deliver(message);
    else if (attempt) await sim.step(attempt);
    else if (task) await sim.run(task);
    else if (clock.timers.size > 0) await sim.passTime(Math.min(...[...clock.timers].map(({ at }) => at)) - clock.now);
    else return;
    if (sim.record.mishaps.length > 0) return;
  }
  sim.record.mishaps.push(`The workers were still busy after ${MAX_STEPS} steps.`);
}

/** Lets the workers and the outbox do all that they can, with no fault. Then no sleeping task may have anything to do. */
export async function settle(sim) {
  sim.runs.isDown = false;
  sim.target.isDown = false;
  const owed = sim.db.selectFrom('bells').select('ref').where('deliveredAt', 'is', null).limit(1);
  do {
    await deliverOutbox(sim.service, { from: 0, to: clock.now }, 1000);
    await runAll(sim);
  } while (sim.record.mishaps.length === 0 && (await owed.executeTakeFirst()));

  for (const run of [...sim.runs.values()].filter(({ isAsleep }) => isAsleep)) {
    if (!run.isAsleep || sim.record.mishaps.length > 0) continue;
    // A run that is waiting out such an attempt polls for it, since that has no workflow to answer.
    if (sim.overtaken.has(run.taskId) && run.next.ms <= 60_000) continue;
    // Its timer is for this very work, and is late only by as long as its worker was frozen before it answered.
    if (run.committedAt + run.next.ms <= clock.now) continue;
    await sim.step(await sim.begin(run, run.look()));
    if (run.next?.do !== 'wait')
      sim.record.mishaps.push(`${run.taskId} was asleep with work to do, and nothing woke it.`);
    await runAll(sim);
  }
}
