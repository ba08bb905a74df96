// Has a built checkout of a release fill a store on each database, and records that and the release's public surface
// into test/compatibility/releases/COMMIT/. A recording is never replaced: later builds are held to it.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { hostname, tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Connection, Client as TemporalClient } from '@temporalio/client';
import { historyToJSON } from '@temporalio/common/lib/proto-utils';
import pino from 'pino';
import { findPostgres, startPostgres } from '../dist/devtools/stack/postgres.js';
import { startTemporal } from '../dist/devtools/stack/temporal.js';
import { configOf, otherFingerprints, SECRET_KEY } from '../test/compatibility/config.js';
import { dump } from '../test/compatibility/dumps.js';
import { surfaceOf } from '../test/compatibility/surface/surface.js';
import cleanEnvironment from '../test/support/global-environment.js';
import { root, runScript } from './project.js';
import { playStories, ROLES, readAnswers, until } from './record-release-stories.js';

const json = (value) => `${JSON.stringify(value, null, 2)}\n`;
const lines = (items) => items.map((item) => `${item}\n`).join('');
const jsonLines = (items) => lines(items.map((item) => JSON.stringify(item)));

function openCheckout(path) {
  if (!path) throw new Error('Give the path of a built checkout: npm run record:release -- PATH');
  const dir = resolve(path);
  if (!existsSync(join(dir, 'dist'))) throw new Error(`${dir} is not a built checkout. Run \`npm run setup\` in it.`);
  const git = (...args) => execFileSync('git', args, { cwd: dir, encoding: 'utf8' }).trim();
  if (git('status', '--porcelain', '--untracked-files=no')) throw new Error(`${dir} differs from its commit.`);
  const { exports } = JSON.parse(readFileSync(join(dir, 'package.json'), 'utf8'));
  return { dir, commit: git('rev-parse', '--short=7', 'HEAD'), entry: pathToFileURL(join(dir, exports['.'].default)) };
}

/** The config, with a way to keep one task's agent from deciding. A fingerprint does not cover `decide`. */
function holdable(config) {
  const holds = new Map();
  const agents = config.agents.map((agent) => ({
    ...agent,
    async decide(context) {
      await holds.get(context.task.id);
      return agent.decide(context);
    },
  }));
  const hold = (taskId, work) => holds.set(taskId, Promise.resolve().then(work)).get(taskId);
  return { config: { ...config, agents }, hold };
}

/** A task's history, once its run has ended or has nothing to do but wait. */
async function historyAtRest(temporal, workflowId) {
  const handle = temporal.workflow.getHandle(workflowId);
  const history = await until(async () => {
    const { raw } = await handle.describe();
    return !raw.pendingWorkflowTask && raw.pendingActivities.length === 0 && handle.fetchHistory();
  }, `${workflowId} being at rest`);
  return { workflowId, history: JSON.parse(historyToJSON(history).replaceAll(`@${hostname()}`, '@host')) };
}

async function recordStore(palier, settings, temporal, prefix) {
  const effects = [];
  const { config, hold } = holdable(configOf(palier, effects));
  const worker = await palier.createWorker({ ...settings, config, sweepMs: false });
  void worker.run();
  const clients = {};
  try {
    clients.setup = await palier.createClient({ ...settings, subject: 'setup' });
    const keys = {};
    for (const [subject, role] of Object.entries(ROLES)) {
      keys[subject] = (await clients.setup.keys.create({ subject, roles: [role] })).key;
      clients[subject] = await palier.createClient({ ...settings, apiKey: keys[subject] });
    }
    await playStories(clients, prefix, hold);
    const histories = [];
    for (const { id } of (await clients.admin.tasks.list()).items) histories.push(await historyAtRest(temporal, id));
    // Nothing may change between the answers and the dump.
    await worker.stop();
    const answers = await readAnswers(clients.admin, prefix);
    const checkpoint = await clients.admin.journal.checkpoint();
    return {
      'state.json': json({ prefix, recordedAt: new Date(), keys, checkpoint, effects }),
      'answers.jsonl': jsonLines(answers),
      'histories.jsonl': jsonLines(histories),
      'store.sql': dump(settings.databaseUrl, await findPostgres()),
    };
  } finally {
    await worker.stop();
    await Promise.all(Object.values(clients).map((client) => client.close()));
  }
}

async function record({ dir, commit, entry }) {
  const palier = await import(entry);
  const scratch = mkdtempSync(join(tmpdir(), 'palier-release-'));
  const cleanUps = [() => rmSync(scratch, { recursive: true })];
  try {
    const server = await startTemporal();
    const { address } = server;
    cleanUps.push(() => server.stop());
    const postgres = await startPostgres({ fsync: false });
    cleanUps.push(() => postgres.stop());
    const connection = await Connection.connect({ address });
    cleanUps.push(() => connection.close());
    const temporal = new TemporalClient({ connection });
    const log = pino({ level: 'error' });
    const settingsOf = (databaseUrl) => ({ databaseUrl, secretKey: SECRET_KEY, temporal: { address }, log });

    const files = new Map();
    const stores = { sqlite: `sqlite:${join(scratch, 'store.db')}`, postgres: await postgres.createDatabase() };
    for (const [store, url] of Object.entries(stores)) {
      // The tests of every recording share one Temporal namespace, in which a task's ID is its workflow's.
      const recorded = await recordStore(palier, settingsOf(url), temporal, `${commit}-${store}-`);
      for (const [name, text] of Object.entries(recorded)) files.set(`${store}/${name}`, text);
    }
    const fingerprints = await otherFingerprints(palier, settingsOf(`sqlite:${join(scratch, 'agents.db')}`));
    files.set('fingerprints.json', json(fingerprints));
    for (const [part, each] of Object.entries(await surfaceOf(dir, address)))
      files.set(`surface/${part}.txt`, lines(each));
    refuseTraces(files, [dir, root, scratch, `@${hostname()}`]);
    return files;
  } finally {
    for (const cleanUp of cleanUps.reverse()) await cleanUp();
  }
}

/** A recording is published, so it must say nothing of the machine that made it. Histories hold payloads in base64. */
function refuseTraces(files, traces) {
  for (const [name, text] of files) {
    const payloads = [...text.matchAll(/"data":"([\w+/=]+)"/g)].map(([, data]) => Buffer.from(data, 'base64'));
    const trace = traces.find((each) => [text, ...payloads].some((part) => part.includes(each)));
    if (trace) throw new Error(`${name} would hold "${trace}", so nothing was recorded.`);
  }
}

await runScript(async () => {
  cleanEnvironment();
  const checkout = openCheckout(process.argv[2]);
  const folder = join(root, 'test/compatibility/releases', checkout.commit);
  if (existsSync(folder)) throw new Error(`${checkout.commit} has been recorded already.`);
  for (const [name, text] of await record(checkout)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  console.log(`Recorded ${checkout.commit}.`);
});
