// How fast each page's API calls answer on a large store, from a server in a process of its own.
import { fileURLToPath } from 'node:url';
import { startProcess } from '../dist/devtools/stack/processes.js';
import { fill } from './console/fill.js';
import { runOriginals } from './console/originals.js';
import { timePages } from './console/pages.js';
import { onSite } from './site.js';
import { clientOn, newStore } from './stage.js';

const BIN = fileURLToPath(new URL('../bin/palier.js', import.meta.url));

async function serve(site, { databaseUrl, secretKey }) {
  const env = {
    PATH: process.env.PATH,
    PALIER_DATABASE_URL: databaseUrl,
    PALIER_SECRET_KEY: secretKey,
    TEMPORAL_ADDRESS: site.temporalAddress,
  };
  const server = startProcess({ command: process.execPath, args: [BIN, 'serve', '--port', '0'], env });
  site.atEnd(() => server.stop());
  await server.ready(/Palier is listening/);
  return /http:\/\/127\.0\.0\.1:\d+/.exec(server.output())[0];
}

async function measure(site, { tasks, rounds, store }) {
  if (tasks < 1000) throw new Error('--tasks must be at least 1000.');
  const settings = await newStore(site, store);
  const originals = await runOriginals(site, settings);
  const admin = await clientOn(site, settings, 'admin');
  const roles = ['approver', 'owner', 'auditor'];
  // A key for some agents only makes every query look at each row's task.
  const keys = [
    await admin.keys.create({ subject: 'wide', roles }),
    await admin.keys.create({ subject: 'narrow', roles, agents: ['support'] }),
  ];
  await admin.keys.create({ subject: 'admin', roles: ['admin'] });
  const rows = await fill(settings, originals, tasks, site.signal);
  const timed = await timePages(
    await serve(site, settings),
    keys.map(({ key }) => key),
    { tasks, rounds, signal: site.signal },
  );
  return { store, rounds, rows, ...timed, worstP95Ms: Math.max(...timed.calls.map(({ p95Ms }) => p95Ms)) };
}

await onSite({
  options: {
    tasks: { fallback: 100_000, max: 1_000_000 },
    rounds: { fallback: 40, max: 1000 },
    store: { fallback: 'sqlite' },
  },
  measure,
  describe: ({ store, rounds, rows, waiting, calls, worstP95Ms }) => [
    `${store}: ${rows.tasks} tasks, ${waiting.approval} pending approvals, ${rows.steps} steps, ${rows.journal} journal entries, ${rows.evidence} samples.`,
    `${'PAGE'.padEnd(12)}${'CALL'.padEnd(20)}P50 MS  P95 MS`,
    ...calls.map(
      ({ page, call, p50Ms, p95Ms }) =>
        `${page.padEnd(12)}${call.padEnd(20)}${String(p50Ms).padStart(6)}${String(p95Ms).padStart(8)}`,
    ),
    `The slowest p95, of ${rounds} calls each, is ${worstP95Ms} ms.`,
  ],
});
