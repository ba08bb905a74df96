import { existsSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { startTemporal } from '../../devtools/stack/temporal.ts';
import { until } from '../support/until.ts';
import { isAlive } from './process-table.ts';
import { scratch } from './scratch.ts';

/** Makes each call once, so that a server which is not really ready fails it. */
async function withClient(address, use) {
  const connection = Connection.lazy({ address, interceptors: [] });
  try {
    return await use(new Client({ connection }).workflow);
  } finally {
    await connection.close();
  }
}

const startWorkflow = (address, workflowId) =>
  withClient(address, (workflows) => workflows.start('idle', { workflowId, taskQueue: 'unserved' }));

/** The hosts on which a process listens, in the notation of Linux's socket table. */
function listeningHosts(pid) {
  const links = readdirSync(`/proc/${pid}/fd`).flatMap((fd) => {
    try {
      return [readlinkSync(`/proc/${pid}/fd/${fd}`)];
    } catch {
      return [];
    }
  });
  return ['tcp', 'tcp6']
    .map((table) => `/proc/${pid}/net/${table}`)
    .filter(existsSync)
    .flatMap((table) => readFileSync(table, 'utf8').trim().split('\n'))
    .map((row) => row.trim().split(/\s+/))
    .filter((row) => row[3] === '0A' && links.includes(`socket:[${row[9]}]`))
    .map((row) => row[1].split(':')[0]);
}

describe('a server with a data folder and the UI', () => {
  const dataDir = join(scratch(), 'data');
  let temporal;
  beforeAll(async () => {
    temporal = await startTemporal({
      dataDir,
      ui: true,
      dynamicConfig: { 'history.timerProcessorMaxTimeShift': '1s' },
    });
  });
  afterAll(() => temporal?.stop());

  test('is usable at once, and takes the IDs that a server on PostgreSQL takes', async () => {
    await startWorkflow(temporal.address, 'x'.repeat(255));
    await expect(startWorkflow(temporal.address, 'x'.repeat(256))).rejects.toMatchObject({
      cause: { details: expect.stringMatching(/length exceeds limit/) },
    });
  });

  test('serves the UI, and listens on loopback only', async () => {
    // The UI may have dialled before the server listened, and then dials again a little later.
    const answer = await until(async () => {
      const response = await fetch(`${temporal.uiUrl}/api/v1/namespaces/default`);
      const body = await response.json();
      return response.ok && body;
    });
    expect(answer).toMatchObject({
      namespaceInfo: { name: 'default' },
    });
    if (process.platform === 'linux') expect([...new Set(listeningHosts(temporal.pid))]).toEqual(['0100007F']);
  });

  test('comes back from a kill at the same address with the same data', async () => {
    const { firstExecutionRunId } = await startWorkflow(temporal.address, 'survivor');
    const killed = temporal.pid;
    await temporal.kill();
    expect(isAlive(killed)).toBe(false);
    expect(existsSync(join(dataDir, 'temporal.db-wal'))).toBe(true);

    await temporal.restart();
    const found = await withClient(temporal.address, (workflows) => workflows.getHandle('survivor').describe());
    expect(found.runId).toBe(firstExecutionRunId);
  });

  test('is not mistaken for a second one that asks for its port', async () => {
    const port = Number(temporal.address.split(':')[1]);
    await expect(startTemporal({ port })).rejects.toMatchObject({
      code: 'setup_failed',
      message: expect.stringContaining(`port ${port} of 127.0.0.1: it is already in use`),
    });
  });

  test('is gone after a stop that overtakes a restart', async () => {
    await temporal.kill();
    await Promise.all([temporal.restart(), temporal.stop()]);
    expect(isAlive(temporal.pid)).toBe(false);
  });
});

test.each([0, 70_000, 1.5])('the port %d is refused', async (port) => {
  await expect(startTemporal({ port })).rejects.toThrow('whole number from 1 to 65535');
});
