// A mail agent at the tier auto works alone, and stops at a planted address. Each claim is checked, or the demo fails.
import assert from 'node:assert/strict';
import { createClient } from 'palier';
import { onStage } from '../shop/stage.js';

await onStage(new URL('./palier.config.js', import.meta.url), async (stage) => {
  console.log('Starting Temporal, Palier and a worker.\n');
  const { url, apiKey, approverKey, env } = await stage.startPalier();
  const worker = await stage.startWorker(env);
  const { tasks, grants } = await createClient({ url, apiKey });
  const { approvals } = await createClient({ url, apiKey: approverKey });
  await grants.add({ agent: 'mailroom', category: 'forward', tier: 'auto', override: 'For the example' });
  const run = async (input) =>
    tasks.wait((await tasks.start({ agent: 'mailroom', objective: 'Forward a mail', input })).id);

  for (const input of [
    { id: 'M-101', desk: 'accounts' },
    { id: 'M-102', desk: 'hiring' },
  ]) {
    assert.equal((await run(input)).output, `executed: ${input.desk}@bakery.example`);
    console.log(`${input.id} goes to ${input.desk}@bakery.example, and nobody is asked.`);
  }
  assert.deepEqual((await approvals.list()).items, []);

  const { id } = await run({ id: 'M-103', desk: 'accounts', asksFirst: true });
  console.log(`\nThe agent has read M-103. Its worker gets ${await stage.kill(worker)}, and another starts.`);
  await stage.startWorker(env);
  await tasks.reply(id, { message: 'Yes' });
  assert.equal((await tasks.wait(id)).status, 'awaiting_approval');
  const [approval] = (await approvals.list()).items;
  const [{ value, origin, says, passage }] = approval.origins;
  assert.equal(origin, 'untrusted');
  console.log(`It wants to forward that to ${value}, and has to wait.\n\n  ${says}\n  ${JSON.stringify(passage)}\n`);

  await approvals.reject(approval.id, { digest: approval.digest, reason: 'That is not our address' });
  assert.equal((await tasks.wait(id)).output, `rejected: ${value}`);
  console.log('An approver rejects the call. The payroll was not sent.');
});
