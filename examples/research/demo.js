// Runs the same team twice on a stack of its own, and holds each run against the corpus and the journal.
import assert from 'node:assert/strict';
import { constants } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { createClient } from 'palier';
import { CORPUS } from './corpus.js';
import { Stack } from './stack.js';

const TOPICS = ['gas', 'electric'];
const PATIENCE_MS = 300_000;

const interrupted = new Promise((resolve) => {
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => resolve(signal));
});
// A reader that leaves early must not keep the demo from cleaning up.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

const stack = new Stack();

/** Prints a team's tree, checks its work, and gives the synthesiser's output. */
async function review(client, team) {
  console.log(`$ palier task tree ${team}\n\n${await stack.palier('task', 'tree', team)}`);
  const { items: tasks } = await client.tasks.tree(team);
  const unfinished = tasks.filter(({ status }) => status !== 'completed').map(({ id }) => id);
  assert.deepEqual(unfinished, [], `These tasks did not complete: ${unfinished}.`);

  const { output, after } = tasks.find(({ id }) => id === `${team}/summary`);
  const researchers = TOPICS.map((topic) => `${team}/${topic}`);
  assert.deepEqual(after, researchers, 'The synthesiser did not come after both researchers.');
  const notes = TOPICS.flatMap((topic) => CORPUS.filter((note) => note.topic === topic));
  const expected = { summary: notes.map(({ finding }) => finding).join(' '), sources: notes.map(({ id }) => id) };
  assert.deepEqual(output, expected, 'The summary is not what the corpus says.');
  console.log(`Summary of ${output.sources.length} notes: ${output.summary}`);
  return output;
}

async function play() {
  console.log('Starting Temporal, Palier and a worker.');
  const { url, apiKey } = await stack.start();
  const client = await createClient({ url, apiKey });

  console.log('\n1. A lead delegates to two researchers, and to a synthesiser that comes after both\n');
  const input = JSON.stringify({ topics: TOPICS });
  await stack.palier('task', 'start', 'lead', 'Compare the two ovens', '--id', 'ovens', '--input', input, '--wait');
  const summary = await review(client, 'ovens');
  assert.deepEqual((await client.tasks.show('ovens')).output, summary, 'The lead did not pass the summary on.');

  console.log('\n2. The same team as a plan, with no lead\n\n$ palier plan run plan.yaml --id planned --wait');
  await stack.palier('plan', 'run', 'plan.yaml', '--id', 'planned', '--wait');
  await review(client, 'planned');

  const { ok, entries } = await client.journal.verify();
  assert.ok(ok, 'The journal does not verify.');
  console.log(`\nThe journal verifies: ${entries} entries.`);
}

async function giveUp() {
  await sleep(PATIENCE_MS);
  throw new Error(`It did not end within ${PATIENCE_MS / 1000} s.`);
}

try {
  const signal = await Promise.race([interrupted, play(), giveUp()]);
  if (signal) process.exitCode = 128 + constants.signals[signal];
} catch (error) {
  console.error(`\nThe demo failed: ${error.message}`);
  process.exitCode = 1;
}
await stack.close();
process.stdout.write('', () => process.exit());
