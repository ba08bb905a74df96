// Whether a step gets dearer as its task, or the journal, grows. Each pair is measured in turns, so that drift cancels.
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { z } from 'zod';
import { defineAgent, defineTool } from '../dist/index.js';
import { onSite, percentile } from './site.js';
import { completed, startPalier } from './stage.js';

const TURNS = 6;
const WINDOW = 20;
const SMALL_JOURNAL = 10_000;

const look = defineTool({
  name: 'look',
  input: z.object({ at: z.int() }),
  effect: 'read',
  quick: true,
  run: ({ at }) => `${at}`.padEnd(700),
});
/** When each task made each decision, and the step at which it is to stop and ask. */
const tasks = new Map();
function decide({ task, steps }) {
  const known = tasks.get(task.id);
  known.times[steps.length] = performance.now();
  return steps.length < known.until ? { call: 'look', input: { at: steps.length } } : known.last;
}
const limits = { maxSteps: 1_000_000 };
const agent = () => defineAgent({ identity: 'bench', version: '1', owner: 'admin', tools: [look], limits, decide });

async function runTo(stage, id, until, last) {
  const known = tasks.get(id);
  tasks.set(id, { times: known?.times ?? [], until, last });
  await (known
    ? stage.api.tasks.reply(id, { message: 'Go on' })
    : stage.api.tasks.start({ id, agent: 'bench', objective: 'Look' }));
  // Asked of the agent, since showing a long task would cost more than its steps do.
  while (tasks.get(id).times[until] === undefined) {
    stage.signal.throwIfAborted();
    await new Promise((resolve) => setTimeout(resolve, 20));
  }
  await (last.ask ? stage.api.tasks.wait(id) : completed(stage, id));
  const times = tasks.get(id).times.slice(until - WINDOW);
  return times.slice(1).map((time, at) => time - times[at]);
}

/** The times of steps 10 to 30 of a new task. */
const early = (stage) => runTo(stage, `task-${tasks.size}`, 10 + WINDOW, { done: 'seen' });

/** Rows of the usual size, in chains of 40. They are not signed, as no call reads another task's entries. */
function fillJournal({ settings }, entries) {
  const store = new Database(join(settings.databaseUrl.slice('sqlite:'.length)));
  store.exec(`with recursive counted(n) as (select 0 union all select n + 1 from counted where n + 1 < ${entries}),
      named as (select n, printf('task-%x', (n / 40) * 2654435761 % 4294967296) as id from counted)
    insert into journal (chain, seq, at, type, actor, task_id, data, digests, previous, hash)
    select 'task:' || id, n % 40 + 1, ${Date.now()} - ${entries} + n, 'step.judged', 'Palier', id, hex(randomblob(80)), hex(randomblob(70)), hex(randomblob(32)), hex(randomblob(32)) from named;
    insert or ignore into chains select chain, max(seq), hash from journal group by chain;
    pragma wal_checkpoint(truncate)`);
  store.close();
}

async function compare(first, second) {
  const times = [[], []];
  for (let turn = 0; turn <= TURNS; turn += 1) {
    const both = [await first(turn), await second(turn)];
    if (turn > 0) for (const at of [0, 1]) times[at].push(...both[at]);
  }
  const [smallMs, largeMs] = times.map((all) => Number(percentile(all, 0.5).toFixed(1)));
  return { smallMs, largeMs, ratio: Number((largeMs / smallMs).toFixed(2)) };
}

await onSite({
  options: { steps: { fallback: 2000, max: 100_000 }, entries: { fallback: 1_000_000, max: 10_000_000 } },
  async measure(site, { steps, entries }) {
    const [small, large] = [await startPalier(site, agent()), await startPalier(site, agent())];
    fillJournal(small, SMALL_JOURNAL);
    fillJournal(large, entries);
    const journal = await compare(
      () => early(small),
      () => early(large),
    );
    const task = await compare(
      () => early(small),
      (turn) => runTo(small, 'long', steps + turn * (WINDOW + 2), { ask: 'Go on?' }),
    );
    return { steps, entries, task, journal };
  },
  describe: ({ steps, entries, task, journal }) => [
    `A step near ${steps} takes ${task.largeMs} ms, and one near 20 ${task.smallMs} ms: a ratio of ${task.ratio}.`,
    `With ${entries} journal entries a step takes ${journal.largeMs} ms, and with ${SMALL_JOURNAL} ${journal.smallMs} ms: a ratio of ${journal.ratio}.`,
  ],
});
