import { spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Connection } from '@temporalio/client';
import pg from 'pg';
import { createClient } from '../../client/client.ts';
import { findPostgres, startPostgres } from '../../devtools/stack/postgres.ts';
import { freePort, runProcess, startProcess } from '../../devtools/stack/processes.ts';
import { answerOf, condaInstall, firstThatWorks, onPath } from '../../devtools/stack/programs.ts';
import { SEARCH_ATTRIBUTES } from '../../domain/protocol.ts';
import { BIN, background, run as runToEnd } from '../cli/palier.ts';
import { freshDatabase } from '../support/databases.ts';

const root = fileURLToPath(new URL('../..', import.meta.url));
const SECRET_NAMES = [
  'POSTGRES_PASSWORD',
  'TEMPORAL_DB_PASSWORD',
  'PALIER_DB_PASSWORD',
  'PALIER_SECRET_KEY',
  'PALIER_API_KEY',
];
const secrets = Object.fromEntries(SECRET_NAMES.map((name) => [name, randomBytes(32).toString('hex')]));
const JOBS = ['temporal-namespace', 'temporal-schema'];

/** The machine's own Compose, else conda-forge's. Neither needs an engine to read the file. */
async function findCompose() {
  const isCompose = async (command, args = []) =>
    /^Docker Compose version/m.test((await answerOf({ command, args: [...args, 'version'] })) ?? '');
  const standalone = await firstThatWorks(onPath('docker-compose'), isCompose);
  if (standalone) return [standalone];
  const docker = await firstThatWorks(onPath('docker'), (command) => isCompose(command, ['compose']));
  if (docker) return [docker, 'compose'];
  const binDir = await condaInstall('docker-compose', { works: (folder) => isCompose(join(folder, 'docker-compose')) });
  return [join(binDir, 'docker-compose')];
}

let compose;
let model;

/** Reads .env.example in place of the developer's .env. */
function config(env) {
  const [command, ...prefix] = compose;
  return spawnSync(command, [...prefix, '--env-file', '.env.example', 'config', '--format', 'json'], {
    cwd: root,
    env: { PATH: process.env.PATH, HOME: process.env.HOME, ...env },
    encoding: 'utf8',
  });
}

const servicesWhere = (test) =>
  Object.keys(model.services)
    .filter((name) => test(model.services[name]))
    .sort();

beforeAll(async () => {
  compose = await findCompose();
  const { status, stdout, stderr } = config(secrets);
  if (status !== 0) throw new Error(stderr);
  model = JSON.parse(stdout);
}, 600_000);

test.each(SECRET_NAMES)('it is refused without %s, to which .env.example gives no value', (name) => {
  const { status, stderr } = config({ ...secrets, [name]: undefined });
  expect(status).not.toBe(0);
  expect(stderr).toMatch(new RegExp(`${name} is missing a value: set it in .env`));
  expect(readFileSync(join(root, '.env.example'), 'utf8')).toMatch(new RegExp(`^${name}=$`, 'm'));
});

test('each secret reaches only the services that need it', () => {
  const holders = (name) => servicesWhere((service) => JSON.stringify(service).includes(secrets[name]));
  expect(Object.fromEntries(SECRET_NAMES.map((name) => [name, holders(name)]))).toEqual({
    POSTGRES_PASSWORD: ['postgres'],
    TEMPORAL_DB_PASSWORD: ['postgres', 'temporal', 'temporal-schema'],
    PALIER_DB_PASSWORD: ['postgres', 'server', 'worker'],
    PALIER_SECRET_KEY: ['server', 'worker'],
    PALIER_API_KEY: ['server'],
  });
});

test('links follow the published ports, and only the server gets the secret of OpenID Connect', () => {
  const given = { PALIER_PORT: '8000', TEMPORAL_UI_PORT: '8001', PALIER_OIDC_CLIENT_SECRET: 'for-the-server' };
  const { server, worker } = JSON.parse(config({ ...secrets, ...given }).stdout).services;
  expect(server.environment).toMatchObject({
    PALIER_PUBLIC_URL: 'http://127.0.0.1:8000',
    PALIER_TEMPORAL_UI_URL: 'http://127.0.0.1:8001',
    PALIER_OIDC_CLIENT_SECRET: 'for-the-server',
  });
  expect(worker.environment.PALIER_PUBLIC_URL).toBe('http://127.0.0.1:8000');
  expect(JSON.stringify(worker)).not.toContain('for-the-server');
});

test('ports are published on loopback only, and none for the database', () => {
  const published = Object.entries(model.services).flatMap(([name, { ports = [] }]) =>
    ports.map((port) => `${name} ${port.host_ip}:${port.published}`),
  );
  expect(published.sort()).toEqual(['server 127.0.0.1:7400', 'temporal 127.0.0.1:7233', 'temporal-ui 127.0.0.1:8233']);
});

test('every service but the jobs has a health check and restarts', () => {
  expect(servicesWhere((service) => !service.healthcheck?.test)).toEqual(JOBS);
  expect(servicesWhere((service) => service.restart !== 'unless-stopped')).toEqual(JOBS);
});

test('each service waits until what it needs is healthy or done', () => {
  const needs = (name) =>
    Object.entries(model.services[name].depends_on ?? {}).flatMap(([needed, { condition }]) => {
      expect(condition).toBe(JOBS.includes(needed) ? 'service_completed_successfully' : 'service_healthy');
      return [needed, ...needs(needed)];
    });
  for (const name of ['server', 'worker']) {
    expect(new Set(needs(name))).toEqual(new Set(['postgres', 'temporal', ...JOBS]));
  }
});

test("images have versions, and Temporal's schema comes from a job of the server's version, not from auto-setup", () => {
  const { temporal, 'temporal-schema': schema } = model.services;
  expect(temporal.image).toMatch(/^temporalio\/server:\d+\.\d+\.\d+$/);
  expect(schema.image).toBe(temporal.image.replace('server', 'admin-tools'));
  expect(servicesWhere(({ image }) => image && (/auto-setup/.test(image) || !/:\d/.test(image)))).toEqual([]);
});

test('data lies in a named volume, and every other mount is read-only', () => {
  const mounts = Object.values(model.services).flatMap((service) => service.volumes ?? []);
  expect(mounts.filter((mount) => !mount.read_only)).toMatchObject([
    { type: 'volume', source: 'postgres-data', target: '/var/lib/postgresql/data' },
  ]);
  const files = mounts.filter((mount) => mount.read_only && mount.target !== '/app/project');
  expect(files.filter((mount) => !existsSync(mount.source))).toEqual([]);
});

test("workers scale, have time to drain, and run the user's project", () => {
  const { worker } = JSON.parse(
    config({ ...secrets, PALIER_WORKERS: '5', PALIER_PROJECT_DIR: '/srv/agents' }).stdout,
  ).services;
  expect(worker).toMatchObject({
    deploy: { replicas: 5 },
    stop_grace_period: '45s',
    volumes: [{ source: '/srv/agents', target: '/app/project' }],
  });
  expect(worker.container_name).toBeUndefined();
  expect(model.services.worker.volumes[0].source).toBe(join(root, 'examples/shop'));
});

test('the shop gets no secret and no published port, and can be left out', () => {
  expect(model.services.shop).toMatchObject({ deploy: { replicas: 1 }, environment: { SHOP_HOST: '0.0.0.0' } });
  expect(model.services.shop.ports).toBeUndefined();
  const { services } = JSON.parse(config({ ...secrets, SHOP_REPLICAS: '0' }).stdout);
  expect(services.shop.deploy.replicas).toBe(0);
  expect(Object.values(services).filter((service) => service.depends_on?.shop)).toEqual([]);
});

test('the image has Node 24', () => {
  expect(readFileSync(join(root, 'Dockerfile'), 'utf8').match(/^ARG NODE_VERSION=.*/gm)).toEqual([
    'ARG NODE_VERSION=24',
  ]);
});

test('the image runs on Debian, and not as root', () => {
  const lastStage = readFileSync(join(root, 'Dockerfile'), 'utf8')
    .split(/^FROM /m)
    .at(-1);
  expect(lastStage).toMatch(/^node:\S+-bookworm-slim\n/);
  expect(lastStage.match(/^USER .*/gm)).toEqual(['USER node']);
});

describe('outside a container', () => {
  test("the database script gives Palier a role that can use its own database and not Temporal's", async () => {
    const postgres = await startPostgres({ fsync: false });
    const run = async (connectionString, statement) => {
      const client = new pg.Client({
        connectionString: connectionString.replace('postgres:5432', new URL(postgres.url).host),
      });
      await client.connect();
      return client.query(statement).finally(() => client.end());
    };
    try {
      await runProcess({
        command: join(await findPostgres(), 'psql'),
        args: [
          '--no-psqlrc',
          '--set=ON_ERROR_STOP=1',
          `--file=${join(root, 'docker/postgres-init.sql')}`,
          postgres.url,
        ],
        env: model.services.postgres.environment,
      });
      const palier = model.services.server.environment.PALIER_DATABASE_URL;
      await run(palier, 'create table tasks (id text)');
      await expect(run(palier.replace(/palier$/, 'temporal'), 'select 1')).rejects.toThrow('permission denied');
      const { POSTGRES_USER, POSTGRES_PWD } = model.services.temporal.environment;
      // Temporal's visibility schema creates this extension, and its role is no superuser.
      await run(
        `postgres://${POSTGRES_USER}:${POSTGRES_PWD}@postgres:5432/temporal_visibility`,
        'create extension btree_gin',
      );
    } finally {
      await postgres.stop();
    }
  });

  test('the namespace job creates its namespace with the search attributes, and can be repeated', async () => {
    const namespace = `compose-${randomBytes(4).toString('hex')}`;
    const address = process.env.TEST_TEMPORAL_ADDRESS;
    const job = {
      command: 'sh',
      args: ['-c', 'temporal() { "$TEMPORAL_CLI" "$@"; }; . "$0"', join(root, 'docker/temporal-namespace.sh')],
      env: {
        ...process.env,
        ...model.services['temporal-namespace'].environment,
        TEMPORAL_ADDRESS: address,
        TEMPORAL_NAMESPACE: namespace,
      },
    };
    await runProcess(job);
    await runProcess(job);
    const connection = await Connection.connect({ address });
    const [described, { customAttributes }] = await Promise.all([
      connection.workflowService.describeNamespace({ namespace }),
      connection.operatorService.listSearchAttributes({ namespace }),
    ]).finally(() => connection.close());
    expect(Object.keys(customAttributes).sort()).toEqual(Object.values(SEARCH_ATTRIBUTES).sort());
    expect(Number(described.config.workflowExecutionRetentionTtl.seconds)).toBe(30 * 86_400);
  });

  test("the default project's services refund an order at the shop", async () => {
    const database = await freshDatabase('postgres');
    const ports = { 7400: await freePort(), 7401: await freePort(), 7410: await freePort() };
    const elsewhere = {
      PALIER_DATABASE_URL: database.url,
      TEMPORAL_ADDRESS: process.env.TEST_TEMPORAL_ADDRESS,
      SHOP_DATABASE: ':memory:',
    };
    const children = [];
    const start = async (name, readyText) => {
      const { entrypoint, command, environment, volumes, healthcheck } = model.services[name];
      // A host's name is replaced only together with the port that its service listens on.
      const here = (word) =>
        word
          .replace(/server:7400|shop:7410/, (address) => address.replace(/\w+/, '127.0.0.1'))
          .replace(/\b74(00|01|10)\b/, (port) => ports[port])
          .replace('0.0.0.0', '127.0.0.1')
          .replace(/^\/app\/(project)?/, (_all, isMount) => (isMount ? volumes[0].source : root));
      const env = Object.fromEntries(
        Object.entries(environment).map(([key, value]) => [key, elsewhere[key] ?? here(value)]),
      );
      const args = (entrypoint?.slice(1) ?? [BIN, ...command]).map(here);
      children.push(await background(process.execPath, args, readyText, { env }));
      expect((await runToEnd(process.execPath, healthcheck.test.slice(2).map(here))).code).toBe(0);
    };
    try {
      await Promise.all([
        start('shop', /The shop is at/),
        start('server', /Palier is listening/),
        start('worker', /The worker is ready/),
      ]);
      const url = `http://127.0.0.1:${ports[7400]}`;
      const admin = await createClient({ url, apiKey: secrets.PALIER_API_KEY });
      await admin.grants.add({ agent: 'support', category: 'refund', tier: 'approval', override: 'Trying it' });
      const { id } = await admin.tasks.start({ agent: 'support', objective: 'Refund it', input: { orderId: '1001' } });
      const { approvalId } = (await admin.tasks.wait(id)).steps[1];
      const { key } = await admin.keys.create({ subject: 'support-lead', roles: ['approver'] });
      const { approvals } = await createClient({ url, apiKey: key });
      await approvals.approve(approvalId, { digest: (await approvals.show(approvalId)).digest });
      expect(await admin.tasks.wait(id, { until: 'ended' })).toMatchObject({
        status: 'completed',
        output: { refunded: true },
      });
      const order = await fetch(`http://127.0.0.1:${ports[7410]}/orders/1001`);
      expect(await order.json()).toMatchObject({ refundedCents: 4200 });
    } finally {
      await Promise.all(children.map((child) => child.stop()));
      await database.remove();
    }
  });

  test('the health check passes only on a successful answer', async () => {
    const server = createServer((request, response) => response.writeHead(Number(request.url.slice(1))).end());
    await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
    const base = `http://127.0.0.1:${server.address().port}`;
    const check = async (status) => {
      const args = [join(root, 'docker/healthcheck.js'), `${base}/${status}`];
      return (await startProcess({ command: process.execPath, args }).exited).code;
    };
    const answered = [await check(200), await check(503)];
    await new Promise((resolve) => server.close(resolve));
    expect([...answered, await check(200)]).toEqual([0, 1, 1]);
  });
});
