// Runs the order workflow through two kills and a reset. Each claim is checked, or the demo fails.
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { Client, Connection } from '@temporalio/client';
import { createClient } from 'palier';
import { startShop } from '../shop/shop.js';
import { onStage } from '../shop/stage.js';

const WORKER = fileURLToPath(new URL('./worker.js', import.meta.url));

async function firstMatch(temporal, query) {
  for (;;) {
    for await (const { workflowId } of temporal.workflow.list({ query })) return workflowId;
    await sleep(200);
  }
}

/** Rewinds a workflow to before its first line. */
async function reset(temporal, handle) {
  const { events } = await handle.fetchHistory();
  const { runId } = await temporal.workflowService.resetWorkflowExecution({
    namespace: 'default',
    workflowExecution: { workflowId: handle.workflowId },
    workflowTaskFinishEventId: events.find((event) => event.workflowTaskCompletedEventAttributes).eventId,
    requestId: randomUUID(),
    reason: 'For the example',
  });
  return temporal.workflow.getHandle(handle.workflowId, runId);
}

await onStage(new URL('./palier.config.js', import.meta.url), async (stage) => {
  console.log("Starting Temporal, Palier, its worker, the team's own worker and a small shop.");
  const { url, apiKey, approverKey, env } = await stage.startPalier();
  const admin = await createClient({ url, apiKey });
  const { key } = await admin.keys.create({ subject: 'order-service', roles: ['starter'] });
  const startOwnWorker = () =>
    stage.start([WORKER], {
      env: { TEMPORAL_ADDRESS: env.TEMPORAL_ADDRESS, PALIER_URL: url, PALIER_API_KEY: key },
      readyText: 'The order worker is ready',
    });
  const startPaliers = () => stage.startWorker({ ...env, SHOP_URL: shop.url });

  async function afterRefund(request) {
    const signal = await stage.kill(Number(request.headers.get('x-worker')));
    console.log(`4. The shop has paid. Before it can say so, Palier's worker gets ${signal}.`);
    await startPaliers();
  }
  const shop = await startShop({ file: join(stage.dir, 'shop.db'), palierUrl: url, afterRefund });
  stage.atEnd(shop.close);
  const [own] = await Promise.all([startOwnWorker(), startPaliers()]);
  await admin.grants.add({ agent: 'orders', category: 'refund', tier: 'approval', override: 'For the example' });

  const temporal = new Client({ connection: await Connection.connect({ address: env.TEMPORAL_ADDRESS }) });
  const order = await temporal.workflow.start('returnOrder', {
    workflowId: 'order-1001',
    taskQueue: 'orders',
    args: ['1001'],
  });
  const waiting = await firstMatch(
    temporal,
    "PalierAgent = 'orders' AND PalierStatus = 'awaiting_approval' AND ExecutionStatus = 'Running'",
  );
  console.log(`\n1. The workflow order-1001 has run its task. Temporal lists ${waiting} as awaiting approval.`);
  console.log(`2. The team's worker gets ${await stage.kill(own)}, and another starts.`);
  await startOwnWorker();

  const approver = await createClient({ url, apiKey: approverKey });
  const [{ id, digest }] = (await approver.approvals.list({ status: 'pending' })).items;
  console.log('3. An approver signs a vote, and sends it as a signal.');
  await temporal.workflow.getHandle(waiting).signal('approval', await approver.approvals.sign(id, { digest }));
  const result = await order.result();
  assert.match(result, /^refunded/);
  console.log(`5. The workflow ends: ${result}.`);

  assert.equal(await (await reset(temporal, order)).result(), result);
  console.log('6. It is reset to its start, runs again, and ends in the same way.');
  const [refunds, tasks] = [shop.rows('select * from refunds'), (await admin.tasks.list()).items];
  assert.deepEqual([refunds.length, tasks.length], [1, 2]);
  console.log(`\nRefunds in the shop's database: ${refunds.length}. Tasks in Palier: ${tasks.length}.`);
});
