import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { isAlive } from '../../stack/process-table.ts';
import { until } from '../../support/until.ts';
import { useDrills } from './command.ts';

const drill = useDrills();
const team = (file) => fileURLToPath(new URL(`./team/${file}`, import.meta.url));
const own = (task, config = 'palier.config.ts') => ['--config', team(config), '--task', team(task)];

/** A shop that makes `copies` refunds for each request, and answers slowly enough to be aimed at. */
async function withShop(copies, work) {
  const refunds = new Map();
  const server = createServer(({ method, url }, response) => {
    if (method === 'POST') refunds.set(url, (refunds.get(url) ?? 0) + copies);
    setTimeout(() => response.end(String(refunds.get(url) ?? 0)), method === 'POST' ? 2000 : 0);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  try {
    await work({ SHOP_URL: `http://127.0.0.1:${server.address().port}` }, refunds);
  } finally {
    server.close().closeAllConnections();
  }
}

test('the baseline repeats effects, unless the target deduplicates', async () => {
  const { code, report } = await drill([
    '--baseline',
    'kill-after-effect',
    'drop-response',
    '--seed',
    '1',
    '--tasks',
    '12',
  ]).ended;
  expect(code).toBe(1);
  expect(report.scenarios.map(({ findings }) => findings > 0)).toEqual([true, true]);
  expect(report.counts.duplicate).toBe(report.findings.length);
  expect(report.findings.filter(({ detail }) => detail.includes('idempotent'))).toEqual([]);
  expect(existsSync(join(report.logs, 'baseline', 'worker-1.log'))).toBe(true);
});

describe("on a team's own config", () => {
  test.concurrent('a kill hits a write, and each refund is made once', () =>
    withShop(1, async (env, refunds) => {
      const { code, report } = await drill(own('refund.yaml'), env).ended;
      expect(report).toMatchObject({ ok: true, injectionsThatHit: 1, scenarios: [{ tasks: 4, effects: 4 }] });
      expect(code).toBe(0);
      expect([...refunds.values()]).toEqual([1, 1, 1, 1]);
    }));

  test.concurrent("the team's count shows duplicates", () =>
    withShop(2, async (env) => {
      const { code, report } = await drill([...own('refund.yaml'), '--tasks', '2'], env).ended;
      expect(report).toMatchObject({ ok: false, counts: { duplicate: 2 } });
      expect(code).toBe(1);
    }));

  test.concurrent('it fails if no fault hit a write', async () => {
    const { code, report } = await drill([...own('idle.yaml'), '--tasks', '1']).ended;
    expect(report).toMatchObject({ ok: false, findings: [], problems: [expect.stringContaining('hit no work')] });
    expect(code).toBe(1);
  });
});

test('Ctrl-C leaves no process and no folder, even with a worker frozen', async () => {
  const run = drill(['freeze', '--tasks', '2']);
  const readLog = () => {
    const file = join(run.folders()[0] ?? '', 'sqlite', 'drill.log');
    return existsSync(file) ? readFileSync(file, 'utf8') : '';
  };
  await until(
    () => readLog().includes('worker frozen'),
    () => run.output.stdout + run.output.stderr,
  );
  const pids = [...readLog().matchAll(/is process (\d+)/g)].map(([, pid]) => Number(pid));
  expect(pids.filter(isAlive)).toHaveLength(4);

  run.child.kill('SIGINT');
  expect((await run.ended).code).toBe(130);
  expect(pids.filter(isAlive)).toEqual([]);
  expect(run.folders()).toEqual([]);
});

test.each([
  [['kill-everything'], /no scenario "kill-everything"/],
  [['--baseline', 'reset'], /baseline has no scenario "reset"/],
  [['--config', 'palier.config.ts'], /go together/],
  [own('policy.yaml'), /agent: is required/],
  [own('refund.yaml', 'uncounted.config.ts'), /must export a function countEffects/],
])('bad options are refused before anything starts: %#', async (args, detail) => {
  const run = drill(args);
  expect(await run.ended).toMatchObject({ code: 1, report: { detail: expect.stringMatching(detail) } });
  expect(run.folders()).toEqual([]);
});
