import { randomBytes } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { availableParallelism, loadavg, tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { createLogger } from '../dist/config/log.js';
import { createClient, createWorker } from '../dist/index.js';
import { startTemporal } from '../dist/stack/temporal.js';

/** Reads `--json` and one whole-number option. */
function readOptions({ name, fallback, max }) {
  const options = { json: { type: 'boolean' }, [name]: { type: 'string', default: String(fallback) } };
  const { json, [name]: text } = parseArgs({ options }).values;
  if (!/^\d+$/.test(text) || Number(text) < 1 || Number(text) > max) {
    throw new Error(`--${name} must be a whole number from 1 to ${max}.`);
  }
  return { json, size: Number(text) };
}

/** Waits for a task, and throws unless it completes. */
export async function completed({ api, signal }, id) {
  while (true) {
    signal.throwIfAborted();
    const task = await api.tasks.wait(id, { until: 'paused', timeoutMs: 2000 });
    if (task.status === 'completed') return task;
    if (task.status !== 'running' && task.status !== 'blocked') {
      throw new Error(`The task ${id} is ${task.status}: ${task.error?.message ?? task.suspension?.detail}`);
    }
  }
}

async function startStage(agent, stop, endings) {
  const dir = await mkdtemp(join(tmpdir(), 'palier-bench-'));
  endings.push(() => rm(dir, { recursive: true, force: true }));
  const server = await startTemporal({ dataDir: join(dir, 'temporal') });
  endings.push(async () => server.stop());
  const settings = {
    databaseUrl: `sqlite:${join(dir, 'palier.db')}`,
    secretKey: randomBytes(32).toString('hex'),
    temporal: { address: server.address, namespace: 'default', tls: false },
    log: createLogger('error'),
  };
  const config = { environment: 'development', agents: [agent] };
  const worker = await createWorker({ ...settings, config, drainMs: 1000 });
  endings.push(worker.stop);
  worker.run().catch((error) => stop.abort(error));
  const api = await createClient({ ...settings, subject: 'admin' });
  endings.push(async () => api.close());
  await api.policy.apply({ source: 'rules: [{ id: everything, decision: allow }]' });
  return { api, temporalAddress: server.address, signal: stop.signal };
}

/** Measures on a Temporal, a SQLite store and a worker of its own, and prints the figures. */
export async function benchmark({ option, agent, measure, describe }) {
  const stop = new AbortController();
  const endings = [];
  for (const name of ['SIGINT', 'SIGTERM']) process.on(name, () => stop.abort(new Error('Interrupted.')));
  try {
    const { json, size } = readOptions(option);
    const machine = { cores: availableParallelism(), loadBefore: Number(loadavg()[0].toFixed(1)) };
    const figures = await measure(await startStage(agent(size), stop, endings), size);
    const lines = [...describe(figures), `${machine.cores} cores, with a load of ${machine.loadBefore} beforehand.`];
    console.log(json ? JSON.stringify({ ...figures, ...machine }) : lines.join('\n'));
  } catch (error) {
    console.error(error.message);
    process.exitCode = 1;
  } finally {
    for (const end of endings.reverse()) await end().catch((error) => console.error(error.message));
  }
}
