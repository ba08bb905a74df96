// Runs the story on a real stack of its own, and removes that stack however the story ends.
import { join } from 'node:path';
import { createClient } from 'palier';
import { startShop } from './shop.js';
import { onStage } from './stage.js';
import { denial, grantRights, journal, refund, undoing } from './story.js';

async function play(stage) {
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
  const shop = await startShop({ file: join(stage.dir, 'shop.db'), palierUrl: url, afterRefund });
  stage.atEnd(shop.close);
  const workers = await Promise.all([1, 2].map(() => stage.startWorker({ ...env, SHOP_URL: shop.url })));

  const admin = await createClient({ url, apiKey });
  const approver = await createClient({ url, apiKey: approverKey });
  for (const scene of [grantRights, denial, undoing, refund, journal]) await scene({ admin, approver, shop, crash });
  console.log('\nTo start a project of your own: node bin/palier.js init my-agent');
}

await onStage(new URL('./palier.config.js', import.meta.url), play);
