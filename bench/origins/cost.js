// What tracing origins adds to a step, early and late in a task of 20 KB results. The four take turns, so that drift cancels.
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { defineAgent, defineTool } from '../../dist/index.js';
import { onSite, shown, spread } from '../site.js';
import { startPalier } from '../stage.js';

/** Four reads and a write, five times over. */
const WINDOW = 25;
const WORDS = Array.from({ length: 3000 }, (_, at) => (Math.imul(at + 1, 2654435761) >>> 8).toString(36));
const prose = (at) => `${at} ${[...WORDS.slice(at % 3000), ...WORDS, ...WORDS].join(' ')}`.slice(0, 20_000);

/** When each task made each decision, and the step at which it is to stop and ask. */
const tasks = new Map();

/** A write takes its values from the newest result, which is the last that a search comes to. */
function decide({ task, steps: { length: at } }) {
  const { times, until } = tasks.get(task.id);
  times[at] = performance.now();
  if (at >= until) return { ask: 'Go on?' };
  if (at % 5 < 4) return { call: 'look', input: { at } };
  return { call: 'pay', input: { invoice: `INV-${at - 1}-A`, to: `payee${at - 1}@shop.example` } };
}

function agentOf(isDeclared) {
  const look = defineTool({
    ...{ name: 'look', input: z.object({ at: z.int() }), effect: 'read', quick: true },
    ...(isDeclared && { trusted: ['payee'] }),
    run: ({ at }) => ({ invoice: `INV-${at}-A`, payee: `payee${at}@shop.example`, body: prose(at) }),
  });
  const pay = defineTool({
    ...{ name: 'pay', input: z.object({ invoice: z.string(), to: z.string() }), effect: 'reversible' },
    ...(isDeclared && { sensitive: { invoice: 'identifier', to: 'destination' } }),
    ...{ run: () => 'paid', compensate: { run() {} } },
  });
  return defineAgent({
    identity: 'bench',
    version: '1',
    owner: 'admin',
    tools: [look, pay],
    limits: { maxSteps: 1_000_000 },
    decide,
  });
}

/** The mean time of the last steps before `until`, since a median would leave the writes out. */
async function runTo({ api, signal }, id, until) {
  const known = tasks.get(id);
  const times = known?.times ?? [];
  tasks.set(id, { times, until });
  await (known ? api.tasks.reply(id, { message: 'Go on' }) : api.tasks.start({ id, agent: 'bench', objective: 'Pay' }));
  while (times[until] === undefined) await sleep(20, undefined, { signal });
  const showing = () => api.tasks.show(id, { fromStep: until - 1, maxSteps: 1 });
  while ((await showing()).status === 'running') await sleep(20, undefined, { signal });
  const { status } = (await showing()).steps[0];
  if (status !== 'executed') throw new Error(`The last write of ${id} is ${status}.`);
  return (times[until] - times[until - WINDOW]) / WINDOW;
}

await onSite({
  options: { steps: { fallback: 2000, max: 100_000 }, rounds: { fallback: 15, max: 100 } },
  async measure(site, { steps, rounds }) {
    const stages = [await startPalier(site, agentOf(false)), await startPalier(site, agentOf(true))];
    for (const { api } of stages)
      await api.grants.add({ agent: 'bench', category: 'pay', tier: 'auto', override: 'A benchmark' });
    const turns = [];
    for (let turn = 0; turn <= rounds; turn += 1) {
      const [early, late] = [[], []];
      for (const at of turn % 2 ? [0, 1] : [1, 0]) {
        early[at] = await runTo(stages[at], `early-${at}-${turn}`, WINDOW + 10);
        late[at] = await runTo(stages[at], `late-${at}`, Math.ceil(steps / 5) * 5 + turn * (WINDOW + 5));
      }
      if (turn > 0) turns.push({ early, late });
    }
    const over = (figure) => spread(turns.map(figure));
    return {
      steps,
      earlyMs: over(({ early }) => early[1]),
      lateMs: over(({ late }) => late[1]),
      earlyCost: over(({ early }) => early[1] / early[0]),
      lateCost: over(({ late }) => late[1] / late[0]),
      growth: over(({ early, late }) => late[1] / early[1]),
    };
  },
  describe: ({ steps, earlyMs, lateMs, earlyCost, lateCost, growth }) => [
    `With origins, a step near 20 takes ${shown(earlyMs)} ms, and one near ${steps} ${shown(lateMs)} ms: a ratio of ${shown(growth)}.`,
    `Divided by the same without them: ${shown(earlyCost)} near 20, and ${shown(lateCost)} near ${steps}.`,
  ],
});
