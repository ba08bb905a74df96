// Runs the story on a real stack of its own, and removes that stack however the story ends.
import { constants } from 'node:os';
import { join } from 'node:path';
import { createClient } from 'palier';
import { startShop } from './shop.js';
import { Stage } from './stage.js';
import { denial, grantRights, journal, refund, undoing } from './story.js';

const interrupted = new Promise((resolve) => {
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => resolve(signal));
});
// A reader that leaves early must not keep the demo from cleaning up.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

const stage = new Stage();
let shop;

async function play() {
  console.log('Starting Temporal, Palier, two workers and a small shop.');
  const { url, apiKey, approverKey, env } = await stage.startPalier();

  let onCrash;
  const crash = new Promise((resolve) => {
    onCrash = resolve;
  });
  // The worst moment to die: the money has left, and nobody has been told.
  async function afterRefund(request) {
    const pid = Number(request.headers.get('x-worker'));
    const at = Date.now();
    onCrash({ pid, at, signal: await stage.kill(pid), survivor: workers.find((other) => other !== pid) });
  }
  shop = await startShop({ file: join(stage.dir, 'shop.db'), palierUrl: url, afterRefund });
  const workers = await Promise.all([1, 2].map(() => stage.startWorker({ ...env, SHOP_URL: shop.url })));

  const admin = await createClient({ url, apiKey });
  const approver = await createClient({ url, apiKey: approverKey });
  for (const scene of [grantRights, denial, undoing, refund, journal]) await scene({ admin, approver, shop, crash });
  console.log('\nTo start a project of your own: node bin/palier.js init my-agent');
}

try {
  const signal = await Promise.race([interrupted, play(), stage.failure]);
  if (signal) process.exitCode = 128 + constants.signals[signal];
} catch (error) {
  console.error(`\nThe demo failed: ${error.message}`);
  process.exitCode = 1;
}
await shop?.close();
await stage.close();
process.stdout.write('', () => process.exit());
