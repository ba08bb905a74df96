import { fewAtOnce } from '../../waiting.ts';
import type { AgentScript } from '../model.ts';
import { DONE, delegate, FIRST, inTurn, look, MEMBER, SECOND, WAIT_FOR_TASKS, write } from '../moves.ts';
import type { TeamPlan, TeamRound, TeamScenario } from '../round.ts';

/** A task is held, and perhaps relaunched, with this many steps: a read and its write. */
const HELD_AT = 2;
const DECISIONS_PER_TASK = 4;
/** A quick decision that is held keeps one of its worker's places, so only this many tasks are held at once. */
const BATCH = 24;
/** Palier takes over half a minute to give a version up, so smaller rounds leave that part out. */
const WITHDRAWAL_FROM_SIZE = 12;

/** Reads, writes, waits for `held`, and reads again. Each read says which version decided on it. */
function worker(held?: Promise<void>): AgentScript {
  const signed: AgentScript = ({ agent, steps }) => look({ by: agent, page: steps.length });
  const later: AgentScript = async (prompt) => {
    await held;
    return signed(prompt);
  };
  return inTurn(signed, ({ taskId }) => write(taskId), later, DONE);
}

function gate(): { opened: Promise<void>; open(): void } {
  let open = (): void => {};
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { opened, open };
}

function planOf(id: string, count: number, agent: string): TeamPlan & { ids: string[] } {
  const tasks = Array.from({ length: count }, (_, at) => ({ id: `t${at}`, agent }));
  return { id, tasks, ids: tasks.map((task) => `${id}/${task.id}`) };
}

/** The second version becomes the active one, in the middle of a kill. A third of the tasks are relaunched on it. */
async function activation(round: TeamRound, batch: string, size: number): Promise<void> {
  const { api, target, site } = round.theatre;
  const { opened, open } = gate();
  const early = planOf(`${batch}.early`, Math.max(size, 3), MEMBER);
  const late = planOf(`${batch}.late`, Math.ceil(size / 4), MEMBER);
  const relaunched = early.ids.filter((_, at) => at % 3 === 0);
  const castNew = (id: string): void => round.cast(id, worker(), { version: { pinned: SECOND } }, 'once');

  for (const [at, id] of early.ids.entries()) {
    if (at % 3 === 2) {
      // Its child is started after the activation, and so has another version than its parent.
      const script = inTurn(() => opened.then(() => delegate('a', { agent: MEMBER })), WAIT_FOR_TASKS, DONE);
      round.cast(id, script, { version: { pinned: FIRST } });
      castNew(`${id}/a`);
      continue;
    }
    const relaunch = relaunched.includes(id) ? { relaunch: { to: SECOND, fromStep: HELD_AT } } : {};
    round.cast(id, worker(opened), { version: { pinned: FIRST, ...relaunch } }, 'once');
  }
  late.ids.forEach(castNew);
  round.killAmong(early.ids.length * DECISIONS_PER_TASK, Math.floor(size / BATCH));

  await api.agents.activate(FIRST, {});
  // The first task is relaunched with its write in flight, on a worker that has just been killed.
  const trap = target.barrier.trap(String(relaunched[0]), 'write:after-effect');
  await round.start(early);
  if (await site.clock.until(() => trap.isHolding)) await round.kill(Number(trap.arrival?.pid));
  trap.release();
  await api.agents.activate(SECOND, {});
  await fewAtOnce(relaunched, async (id) => {
    await site.clock.until(() => target.effects.some(({ taskId }) => taskId === id));
    await api.tasks.relaunch(id, { agent: SECOND });
  });
  open();
  await Promise.all([round.finish(early), round.play([late])]);
}

/** Every worker of the second version dies. Of its tasks, half are relaunched and half wait for it to return. */
async function withdrawal(round: TeamRound): Promise<void> {
  const { api, model, workers, site } = round.theatre;
  const { opened, open } = gate();
  const plan = planOf(`${round.id}.gone`, 4, SECOND);
  const relaunched = plan.ids.slice(2);
  for (const id of plan.ids) {
    const relaunch = relaunched.includes(id) ? { relaunch: { to: FIRST, fromStep: HELD_AT } } : {};
    round.cast(id, worker(opened), { version: { pinned: SECOND, isWithdrawn: true, ...relaunch } }, 'once');
  }
  const replaceWorkers = async (withdrawn: string[]): Promise<void> => {
    model.withdrawn = withdrawn;
    await Promise.all(workers.pids.map((pid) => round.kill(pid)));
  };
  const isHeld = (id: string): boolean =>
    [...model.pending].some(({ taskId, steps }) => taskId === id && steps.length === HELD_AT);
  const areSuspended = async (): Promise<boolean> =>
    (await api.tasks.list({ plan: plan.id, status: 'suspended' })).items.length === plan.ids.length;

  await round.start(plan);
  await site.clock.until(() => plan.ids.every(isHeld));
  await replaceWorkers([SECOND]);
  open();
  await site.clock.until(areSuspended, { everyMs: 500, withinMs: site.clock.patienceMs + 40_000 });
  for (const id of relaunched) await api.tasks.relaunch(id, { agent: FIRST });
  await round.finish({ id: plan.id, tasks: plan.tasks.slice(2) });
  await replaceWorkers([]);
  await round.finish(plan);
}

export const teamVersions: TeamScenario = {
  name: 'team-versions',
  summary: 'Kill workers while another version is activated and tasks are relaunched; then withdraw a version',
  async run(round) {
    for (let done = 0; done < round.size; done += BATCH) {
      await round.theatre.workers.ensure(2);
      await activation(round, `${round.id}.${done}`, Math.min(BATCH, round.size - done));
    }
    if (round.size >= WITHDRAWAL_FROM_SIZE) await withdrawal(round);
  },
};
