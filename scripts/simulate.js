// Runs the seeded simulator of test/simulator on every core. `npm run simulate -- --help` has the options.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, rmSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { build } from 'esbuild';
import { createDatabase, startPostgres } from '../dist/devtools/stack/postgres.js';
import { MUTANTS } from '../test/simulator/mutants.js';
import { root, runScript } from './project.js';

function count(text) {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError('It must be a whole number.');
  return Number(text);
}

const options = new Command('npm run simulate --')
  .option('--seeds <count>', 'how many seeds to play on SQLite', count, 1200)
  .option('--postgres <count>', 'how many more to play on PostgreSQL, with real concurrency', count, 60)
  .option('--actions <count>', 'how many things happen in each', count, 400)
  .option('--from <seed>', 'the first seed', count, 1)
  .option('--processes <count>', 'how many play at once', count, availableParallelism())
  .option('--postgres-url <url>', 'a server on which to create databases (default: start one)')
  .addOption(
    new Option('--without <fix>', 'take a fix out, and stop at the first seed that shows its fault').choices(
      Object.keys(MUTANTS),
    ),
  )
  .option('--no-shrink', 'print a failing seed without shrinking its sequence')
  .option('--json', 'print the outcome as JSON')
  .parse()
  .opts();
const mutant = MUTANTS[options.without];

/** Palier names a session's task itself, and a seed has to give the same names every time. */
const countedIds = {
  name: 'counted-ids',
  setup: (it) =>
    it.onLoad({ filter: /domain.ids\.ts$/ }, ({ path }) => ({
      contents: readFileSync(path, 'utf8').replace("randomBytes(10).toString('hex')", 'nextNumber(prefix)'),
      loader: 'ts',
    })),
};

async function bundle() {
  const outfile = join(root, `.cache/simulator/${process.pid}.js`);
  const mutate = ({ path }) => {
    const source = readFileSync(path, 'utf8');
    if (!source.includes(mutant.replace[0]))
      throw new Error(`${mutant.file} no longer holds the fix ${options.without}.`);
    return { contents: source.replace(...mutant.replace), loader: 'ts' };
  };
  await build({
    ...{ entryPoints: [join(root, 'test/simulator/main.ts')], outfile, logLevel: 'error' },
    ...{ bundle: true, packages: 'external', platform: 'node', format: 'esm' },
    inject: [join(root, 'test/simulator/clock.ts')],
    plugins: [
      countedIds,
      ...(mutant
        ? [{ name: 'mutant', setup: (it) => it.onLoad({ filter: new RegExp(`${mutant.file}$`) }, mutate) }]
        : []),
    ],
  });
  process.on('exit', () => rmSync(outfile));
  return outfile;
}

const isWanted = ({ kind }) => mutant?.finds.includes(kind) ?? true;

/** Plays seeds until they run out or one fails. */
async function playAll(file, store, from, seeds, serverUrl) {
  const total = { store, seeds: 0, tasks: 0, effects: 0, faults: {}, failure: undefined };
  let next = from;
  const work = async () => {
    const postgresUrl = serverUrl && (await createDatabase(serverUrl));
    const child = fork(file, [
      JSON.stringify({ postgresUrl, length: options.actions, shrinks: options.shrink, ...mutant }),
    ]);
    const died = once(child, 'exit').then(() => []);
    while (next < from + seeds && !total.failure) {
      const seed = next++;
      child.send({ seed });
      const [result] = await Promise.race([once(child, 'message'), died]);
      if (!result) throw new Error(`The simulator itself failed on the seed ${seed}.`);
      total.seeds += 1;
      for (const name of ['tasks', 'effects']) total[name] += result[name];
      for (const [fault, hits] of Object.entries(result.faults))
        total.faults[fault] = (total.faults[fault] ?? 0) + hits;
      if (result.violations.some(isWanted) && !(total.failure?.seed < seed)) total.failure = result;
    }
    child.disconnect();
  };
  await Promise.all(Array.from({ length: Math.min(options.processes, seeds) }, work));
  return total;
}

function print(totals, seconds) {
  const kinds = [...new Set(totals.flatMap(({ faults }) => Object.keys(faults)))].sort();
  const row = (name, of) => [name, Object.fromEntries(totals.map((total) => [total.store, of(total) ?? 0]))];
  const sum = ({ faults }) => Object.values(faults).reduce((a, b) => a + b, 0);
  console.table(
    Object.fromEntries([
      ...kinds.map((kind) => row(kind, ({ faults }) => faults[kind])),
      row('All faults', sum),
      ...['seeds', 'tasks', 'effects'].map((name) => row(`(${name})`, (total) => total[name])),
    ]),
  );
  for (const { store, failure } of totals.filter((total) => total.failure)) {
    const { seed, violations, actions, isShrunk } = failure;
    console.log(`\nThe seed ${seed} fails on ${store}.`);
    for (const { promise, kind, detail } of violations) console.log(`  Promise ${promise} (${kind}): ${detail}`);
    if (isShrunk) console.log(`The shortest sequence found, after which everybody helps every task to its end:`);
    for (const { do: name, ...fields } of isShrunk ? actions : []) console.log(`  ${name} ${JSON.stringify(fields)}`);
    const counts = store === 'sqlite' ? '--seeds 1 --postgres 0' : '--seeds 0 --postgres 1';
    console.log(
      `Again: npm run simulate -- --from ${seed} ${counts} --actions ${options.actions}${mutant ? ` --without ${options.without}` : ''}`,
    );
  }
  const faults = totals.reduce((all, total) => all + sum(total), 0);
  if (!totals.some((total) => total.failure))
    console.log(`No violation, under ${faults} faults that hit work in flight, in ${seconds} s.`);
}

await runScript(async () => {
  const startedAt = Date.now();
  const file = await bundle();
  const totals = [await playAll(file, 'sqlite', options.from, options.seeds)];
  if (options.postgres > 0 && !totals[0].failure) {
    const server = options.postgresUrl ? { url: options.postgresUrl } : await startPostgres({ fsync: false });
    const from = options.from + options.seeds;
    totals.push(await playAll(file, 'postgres', from, options.postgres, server.url).finally(() => server.stop?.()));
  }
  if (options.json) console.log(JSON.stringify(totals));
  else print(totals, Math.round((Date.now() - startedAt) / 1000));
  if (totals.some(({ failure }) => failure)) process.exitCode = 1;
});
