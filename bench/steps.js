// What a step costs under Palier, beside plain Temporal and, where they are installed, DBOS and LangGraph.
import { existsSync } from 'node:fs';
import { table } from '../dist/cli/layout.js';
import { inLanes, onSite, shown, spread } from './site.js';
import { counter, RUNS, SOURCE } from './work.js';

const AT_ONCE = 50;
const hasRivals = existsSync(new URL('./rivals/node_modules', import.meta.url));

/** `against` is the contender by which a figure is divided. */
const CONTENDERS = {
  palier: { module: './contenders/palier.js', isLocal: false, against: 'plain' },
  'palier-slow-reads': { module: './contenders/palier.js', isLocal: false, hasQuickReads: false, against: 'plain' },
  'palier-postgres': { module: './contenders/palier.js', isLocal: false, store: 'postgres', against: 'plain' },
  plain: { module: './contenders/plain.js', isLocal: false },
  'palier-local': { module: './contenders/palier.js', isLocal: true, against: 'plain-local' },
  'plain-local': { module: './contenders/plain.js', isLocal: true },
  ...(hasRivals && {
    dbos: { module: './rivals/dbos.js', against: 'plain' },
    langgraph: { module: './rivals/langgraph.js', against: 'plain' },
  }),
};

let started = 0;

/** Plays so many runs, so many at once, and gives the milliseconds per step. */
async function play(site, contender, count, lanes) {
  const runs = Array.from({ length: count }, (_, at) => at % RUNS.length);
  const steps = runs.reduce((sum, run) => sum + RUNS[run].length, 0);
  counter.calls = 0;
  const from = performance.now();
  await inLanes(count, lanes, (at) => {
    site.signal.throwIfAborted();
    return contender.run(`run-${++started}`, runs[at]);
  });
  const ms = performance.now() - from;
  if (counter.calls !== steps) throw new Error(`${contender.name} made ${counter.calls} calls of ${steps}.`);
  return ms / steps;
}

async function measure(site, { rounds, only, alone, together }) {
  const contenders = [];
  for (const name of only === 'all' ? Object.keys(CONTENDERS) : only.split(',')) {
    const options = CONTENDERS[name];
    if (!options) throw new Error(`--only takes any of: ${Object.keys(CONTENDERS).join(', ')}.`);
    const run = await (await import(options.module)).start(site, options);
    contenders.push({ name, against: options.against, run, msPerStep: [], stepsPerSecond: [] });
  }
  for (const contender of contenders) await play(site, contender, 30, 10);
  // Each round has another order, and a ratio is taken within its round, so that a change in the machine's speed cancels.
  for (let round = 0; round < rounds; round += 1) {
    const order = round % 2 === 0 ? contenders : contenders.toReversed();
    for (const each of order) each.msPerStep.push(await play(site, each, alone, 1));
    console.error(`Round ${round + 1} of ${rounds}...`);
    for (const each of order) each.stepsPerSecond.push(1000 / (await play(site, each, together, AT_ONCE)));
  }
  const rows = contenders.map((each) => {
    const base = contenders.find(({ name }) => name === each.against);
    const ratio = (figure) => base && spread(each[figure].map((value, round) => value / base[figure][round]));
    const figures = { msPerStep: spread(each.msPerStep), stepsPerSecond: spread(each.stepsPerSecond) };
    return {
      name: each.name,
      against: base?.name,
      ...figures,
      timeRatio: ratio('msPerStep'),
      rateRatio: ratio('stepsPerSecond'),
    };
  });
  return { work: SOURCE, rounds, alone, together, contenders: rows };
}

await onSite({
  options: {
    rounds: { fallback: 5, max: 100 },
    alone: { fallback: 12, max: 1000 },
    together: { fallback: 100, max: 10_000 },
    only: { fallback: 'all' },
  },
  measure,
  describe: ({ work, rounds, alone, together, contenders }) => [
    `Medians of ${rounds} rounds of ${work} calls: ${alone} tasks one at a time, then ${together} tasks ${AT_ONCE} at once.`,
    ...table(contenders, {
      contender: (row) => row.name,
      msPerStep: (row) => shown(row.msPerStep),
      timeRatio: (row) => row.timeRatio && shown(row.timeRatio),
      stepsPerSecond: (row) => shown(row.stepsPerSecond),
      rateRatio: (row) => row.rateRatio && shown(row.rateRatio),
      against: (row) => row.against,
    }),
    ...(hasRivals ? [] : ['"npm ci --prefix bench/rivals" adds DBOS and LangGraph.']),
  ],
});
