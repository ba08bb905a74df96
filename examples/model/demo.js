// Gives a model one task on a stack of its own: a live model if the environment names one, and else the stand-in.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { constants, tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { createClient } from 'palier';
import { modelFrom } from './model.js';
import { startStandIn } from './stand-in.js';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

/** What the stand-in answers, in order. */
const SCRIPT = [
  { calls: [{ name: 'list_charges', input: { invoice: 'INV-7' } }] },
  { status: 429, message: 'Rate limit reached.', headers: { 'retry-after': '1' } },
  { text: 'The second charge repeats the first.', calls: [{ name: 'refund_charge', input: { chargeId: 'ch_2' } }] },
  { calls: [{ name: 'task_finish', input: { output: { refundedCents: 4200, summary: 'Refunded ch_2.' } } }] },
];

const live = modelFrom(process.env);
const standIn = live ? undefined : await startStandIn(() => SCRIPT.shift());
console.log(
  live
    ? `Using ${live.modelId} through ${live.provider}.`
    : 'No key or base URL is set, so a loopback server with a fixed script stands in for the model.',
);

const data = mkdtempSync(join(tmpdir(), 'palier-model-'));
// The shell's settings for some other Palier or Temporal must not reach this one.
const inherited = Object.entries(process.env).filter(
  ([name]) => !/^(PALIER_(?!CACHE_DIR$)|TEMPORAL_(?!CLI$))/.test(name),
);
const env = { ...Object.fromEntries(inherited), ...(standIn && { OPENAI_BASE_URL: standIn.url, MODEL: 'stand-in' }) };
const dev = spawn(process.execPath, [here('../../bin/palier.js'), 'dev', '--port', '0', '--data', data], {
  cwd: here('.'),
  env,
});
const ended = once(dev, 'close');
let output = '';
const ready = new Promise((resolve) => {
  for (const input of [dev.stdout, dev.stderr]) {
    createInterface({ input }).on('line', (line) => {
      output += `${line}\n`;
      if (line.includes('Palier is ready')) resolve();
    });
  }
});

/** Quoted, so that a model's words cannot steer the terminal. */
function describe({ type, data: fields, values }) {
  const said = JSON.stringify;
  if (type === 'model.answered')
    return `${said(fields.model)} answered (${fields.inputTokens} tokens in, ${fields.outputTokens} out) ${values.text ? said(values.text) : ''}`;
  if (type === 'decision.failed') return `The model gave no answer: ${said(values.reason)}`;
  if (type === 'step.proposed') return `  It calls ${said(fields.tool)} with ${said(values.input)}`;
  if (type === 'approval.voted') return '  The demo approves, in place of a person';
  return /^step\.(read|denied|failed|verified)$/.test(type) ? `  ${type}` : [];
}

async function play() {
  await ready;
  const { url, apiKey, approverKey } = JSON.parse(readFileSync(join(data, 'dev.json'), 'utf8'));
  const admin = await createClient({ url, apiKey });
  const approver = await createClient({ url, apiKey: approverKey });
  await admin.grants.add({ agent: 'billing@1', category: 'refund', tier: 'approval', override: 'The demo' });

  let task = await admin.tasks.start({ agent: 'billing', objective: 'A customer says that INV-7 was charged twice.' });
  while (task.status === 'running' || task.status === 'awaiting_approval') {
    const { items } = await approver.approvals.list({ status: 'pending' });
    for (const { id, digest } of items) await approver.approvals.approve(id, { digest });
    task = await admin.tasks.wait(task.id);
  }
  console.log(`\n${(await admin.journal.show({ taskId: task.id, limit: 1000 })).items.flatMap(describe).join('\n')}\n`);

  const why = task.suspension ?? task.error ?? task.question ?? task.handover;
  assert.ok(task.status === 'completed', `The task is ${task.status}: ${JSON.stringify(why)}`);
  const refunds = task.steps.filter(({ status }) => status === 'verified').map(({ input }) => input.chargeId);
  assert.deepEqual(refunds, ['ch_2'], `The model was to refund ch_2, and refunded ${JSON.stringify(refunds)}.`);
  console.log(`The task is completed: ${JSON.stringify(task.output)}`);
}

const interrupted = new Promise((resolve) => {
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => resolve(signal));
});
// A reader that leaves early must not keep the demo from cleaning up.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

try {
  const crashed = ended.then(() => Promise.reject(new Error(`palier dev ended:\n${output}`)));
  const signal = await Promise.race([interrupted, play(), crashed]);
  if (signal) process.exitCode = 128 + constants.signals[signal];
} catch (error) {
  console.error(`The demo failed: ${error.message}`);
  process.exitCode = 1;
}
dev.kill('SIGTERM');
await ended;
await standIn?.close();
rmSync(data, { recursive: true, force: true });
process.stdout.write('', () => process.exit());
