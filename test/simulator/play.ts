import { seeded } from '../../devtools/drills/random.ts';
import { ACTIONS, applyPolicy, grant, issueKey, resolve, vote } from './actions.ts';
import { violationsIn } from './checker.ts';
import { clock } from './clock.ts';
import { settle } from './settle.ts';
import { AGENTS, CATEGORIES, PEOPLE } from './setup.ts';
import { Simulation } from './simulation.ts';

const AT_ONCE = 5;
const MAX_ROUNDS = 80;

function randomFor(seed) {
  const random = seeded(String(seed));
  const weighted = (choices) => {
    let left = (random.between(0, 999_999) / 1e6) * choices.reduce((sum, [weight]) => sum + weight, 0);
    return choices.find(([weight]) => {
      left -= weight;
      return left < 0;
    })[1];
  };
  return { ...random, weighted };
}

/** Each seed leaves out some kinds of action and favours others, which reaches states that an even mix rarely does. */
function drawing(seed, sim, script) {
  const random = randomFor(seed);
  const isNeeded = (name) => ['start', 'run', 'wait', 'vote', 'resume', 'reply', 'resolve'].includes(name);
  const weights = Object.entries(ACTIONS).map(([name, { weight }]) => [
    weight * (isNeeded(name) ? 1 : random.pick([0, 1, 1, 3])),
    name,
  ]);
  let started = 0;
  const mood = { sim, script, faultiness: random.pick([10, 30, 50]), nextId: () => `t${++started}` };
  return async () => {
    const tasks = await sim.db
      .selectFrom('tasks')
      .select(['id', 'status', 'startedBy', 'tool'])
      .orderBy('position')
      .execute();
    while (true) {
      const name = random.weighted(weights);
      const fields = await ACTIONS[name].draw(random, { ...mood, tasks });
      if (fields) return { do: name, ...fields };
    }
  };
}

/** People do what the inbox asks of them. Says whether anybody could. */
async function attend(sim) {
  const done = [];
  for (const { id, kind, taskId: task, reason } of (await sim.admin.inbox.list({ limit: 1000 })).items) {
    const steer = (verb, fields) => sim.request({ verb, task, by: 'owner' }, (api) => api.tasks[verb](task, fields));
    if (kind === 'approval') {
      for (const by of ['first', 'second']) done.push(await vote(sim, { task, by }));
      if (sim.record.damaged.length > 0 && !done.at(-1) && !done.at(-2)) done.push(await steer('cancel', {}));
    } else if (kind === 'unknown_outcome') done.push(await resolve(sim, (await sim.admin.inbox.show(id)).operation.id));
    else if (reason === 'damaged') done.push(await steer('cancel', {}));
    else if (kind !== 'review') done.push(await steer('reply', { message: 'Go on' }));
  }
  return done.includes(true);
}

/** The faults stop and everybody helps, so every task has to end. */
async function windUp(sim) {
  for (const agent of AGENTS) await ACTIONS.killSwitch.apply(sim, { agent, isOn: false });
  for (let round = 0; round < MAX_ROUNDS && sim.record.mishaps.length === 0; round += 1) {
    await settle(sim);
    const asleep = [...sim.runs.values()].filter(({ status }) => status === 'RUNNING');
    if (asleep.length === 0) return;
    if (!(await attend(sim)))
      await sim.passTime(Math.max(5000, Math.min(...asleep.map(({ wakeAt }) => wakeAt ?? 0)) - clock.now));
  }
}

/**
 * Plays a seed's actions, or the given ones, and has the checker judge the run. `together` starts several at once, so
 * that the database decides how their transactions meet.
 */
export async function play(databaseUrl, { seed, actions: given, length = given.length, together = false, script }) {
  const sim = await Simulation.open(databaseUrl);
  const [actions, faults] = [[], {}];
  const apply = async (action) => {
    for (const fault of (await ACTIONS[action.do].apply(sim, action)) || []) faults[fault] = (faults[fault] ?? 0) + 1;
  };
  try {
    for (const person of Object.keys(PEOPLE)) await issueKey(sim, person);
    sim.keys.guest = await sim.admin.outside.key({ agent: 'guest', subject: 'both' });
    await applyPolicy(sim, { policy: 'usual' });
    for (const agent of AGENTS) for (const category of CATEGORIES) await grant(sim, { agent, category, tier: 'auto' });

    const draw = given ? async () => ({ ...given[actions.length] }) : drawing(seed, sim, script);
    while (actions.length < length && sim.record.mishaps.length === 0) {
      const batch = [];
      while (batch.length < (together ? AT_ONCE : 1) && actions.length < length) {
        const action = await draw();
        const isSecondMover = (other) =>
          other.task === action.task && [other, action].every((each) => MOVERS.includes(each.do));
        if (batch.some(isSecondMover)) break;
        actions.push(action);
        batch.push(action);
        if (ACTIONS[action.do].alone) break;
      }
      await Promise.all(batch.filter((action) => !ACTIONS[action.do].alone).map(apply));
      sim.abandonReplaced();
      for (const action of batch.filter((each) => ACTIONS[each.do].alone)) await apply(action);
    }
    await windUp(sim);
    for (const request of sim.record.requests.filter(({ verb }) => verb === 'send'))
      request.last = await sim
        .as('guest')
        .outside.status(request.key, { waitMs: 0, timeoutMs: 0 })
        .then(
          ({ pending, operationId, error }) => ({ pending, operationId, code: error?.code }),
          () => undefined,
        );
    const violations = await violationsIn(sim.record, sim.admin, (ref) => isStillDamaged(sim, ref));
    return { actions, faults, violations, effects: sim.record.effects.length, tasks: sim.runs.size };
  } finally {
    await sim.close();
  }
}

/** Two of these on one task would move the same attempt. */
const MOVERS = ['run', 'thaw', 'deliver', 'repeat', 'reset'];

/** A deleted value comes back if its task stores the same one again. */
async function isStillDamaged(sim, ref) {
  const row = await sim.db.selectFrom('payloads').select('sealed').where('ref', '=', ref).executeTakeFirst();
  return !row || row.sealed.every((byte) => byte === 0);
}

/** Drops as many actions, and faults of those that are left, as it can while the same promise is still broken. */
export async function shrink(actions, isStillBroken) {
  let kept = actions;
  const keepIfBroken = async (candidate) => {
    const isBroken = await isStillBroken(candidate);
    if (isBroken) kept = candidate;
    return isBroken;
  };
  for (const task of new Set(actions.map((action) => action.task?.split('/')[0])))
    await keepIfBroken(kept.filter((action) => action.task?.split('/')[0] !== task));
  for (let size = Math.ceil(kept.length / 2); size >= 1; size = size === 1 ? 0 : Math.ceil(size / 2)) {
    for (let at = kept.length - size; at > -size; at -= size)
      await keepIfBroken(kept.toSpliced(Math.max(0, at), size + Math.min(0, at)));
  }
  for (const at of kept.keys()) {
    for (const place of ['commit', 'call', 'send'])
      if (kept[at][place]) await keepIfBroken(kept.with(at, { ...kept[at], [place]: undefined }));
  }
  return kept;
}
