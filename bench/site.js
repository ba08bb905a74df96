// What every benchmark has: its options, a folder, a Temporal server, and an end that clears them away.
import { existsSync, readFileSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { availableParallelism, loadavg, tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { Client, Connection } from '@temporalio/client';
import { startPostgres } from '../dist/devtools/stack/postgres.js';
import { startTemporal } from '../dist/devtools/stack/temporal.js';

/** Reads `--json`, and options that are whole numbers (`{ fallback, max }`) or text (`{ fallback }`). */
function readOptions(wanted) {
  const specs = Object.entries(wanted);
  const texts = specs.map(([name, { fallback }]) => [name, { type: 'string', default: String(fallback) }]);
  const { values } = parseArgs({ options: { json: { type: 'boolean' }, ...Object.fromEntries(texts) } });
  for (const [name, { max }] of specs.filter(([, spec]) => spec.max)) {
    if (!/^[1-9]\d*$/.test(values[name]) || Number(values[name]) > max)
      throw new Error(`--${name} must be a whole number from 1 to ${max}.`);
    values[name] = Number(values[name]);
  }
  return values;
}

/** Linux counts it in hundredths of a second. Elsewhere it is not measured. */
function cpuMsOf(pid) {
  const file = `/proc/${pid}/stat`;
  if (!existsSync(file)) return Number.NaN;
  const [user, system] = readFileSync(file, 'utf8').split(') ')[1].split(' ').slice(11, 13);
  return (Number(user) + Number(system)) * 10;
}

async function openSite(stop, endings) {
  const atEnd = (ending) => endings.push(ending);
  const dir = await mkdtemp(join(tmpdir(), 'palier-bench-'));
  atEnd(() => rm(dir, { recursive: true, force: true }));
  const server = await startTemporal({ dataDir: join(dir, 'temporal') });
  atEnd(() => server.stop());
  const connection = await Connection.connect({ address: server.address });
  atEnd(() => connection.close());
  let postgres;
  return {
    ...{ dir, atEnd, signal: stop.signal, fail: (error) => stop.abort(error) },
    temporalAddress: server.address,
    temporal: new Client({ connection }),
    /** The processor time that this process and Temporal have used so far. */
    cpuMs() {
      const { user, system } = process.cpuUsage();
      return { own: (user + system) / 1000, temporal: cpuMsOf(server.pid) };
    },
    /** A new database, on a server that is started when it is first needed. */
    async postgresUrl() {
      if (!postgres) {
        postgres = await startPostgres();
        atEnd(() => postgres.stop());
      }
      return postgres.createDatabase();
    },
  };
}

/** Measures, and prints the figures. */
export async function onSite({ options, measure, describe }) {
  const stop = new AbortController();
  const endings = [];
  for (const name of ['SIGINT', 'SIGTERM']) process.on(name, () => stop.abort(new Error('Interrupted.')));
  try {
    const { json, ...given } = readOptions(options);
    const machine = { cores: availableParallelism(), loadBefore: Number(loadavg()[0].toFixed(1)) };
    const figures = await measure(await openSite(stop, endings), given);
    const lines = [...describe(figures), `${machine.cores} cores, with a load of ${machine.loadBefore} beforehand.`];
    console.log(json ? JSON.stringify({ ...figures, ...machine }) : lines.join('\n'));
  } catch (error) {
    console.error(error.message);
    process.exitCode = 1;
  } finally {
    for (const end of endings.reverse())
      await Promise.resolve()
        .then(end)
        .catch((error) => console.error(error.message));
  }
}

export function percentile(values, share) {
  return values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(values.length * share))];
}

/** The median, and the lowest and highest. */
export function spread(values) {
  const round = (value) => Number(value.toPrecision(3));
  return { median: round(percentile(values, 0.5)), min: round(Math.min(...values)), max: round(Math.max(...values)) };
}

export function shown({ median, min, max }) {
  return `${median} (${min} to ${max})`;
}

/** Works through `count` items, so many at once. */
export async function inLanes(count, lanes, work) {
  let next = 0;
  const lane = async () => {
    while (next < count) await work(next++);
  };
  await Promise.all(Array.from({ length: lanes }, lane));
}
