// Runs the same team twice on a stack of its own, and holds each run against the corpus and the journal.
import assert from 'node:assert/strict';
import { createClient } from 'palier';
import { runDemo } from '../stack.js';
import { CORPUS } from './corpus.js';

const TOPICS = ['gas', 'electric'];

/** Prints a team's tree, checks its work, and gives the synthesiser's output. */
async function review(stack, client, team) {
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

async function play(stack) {
  console.log('Starting Temporal, Palier and a worker.');
  const { url, apiKey } = await stack.start();
  const client = await createClient({ url, apiKey });

  console.log('\n1. A lead delegates to two researchers, and to a synthesiser that comes after both\n');
  const input = JSON.stringify({ topics: TOPICS });
  await stack.palier('task', 'start', 'lead', 'Compare the two ovens', '--id', 'ovens', '--input', input, '--wait');
  const summary = await review(stack, client, 'ovens');
  assert.deepEqual((await client.tasks.show('ovens')).output, summary, 'The lead did not pass the summary on.');

  console.log('\n2. The same team as a plan, with no lead\n\n$ palier plan run plan.yaml --id planned --wait');
  await stack.palier('plan', 'run', 'plan.yaml', '--id', 'planned', '--wait');
  await review(stack, client, 'planned');

  const { ok, entries } = await client.journal.verify();
  assert.ok(ok, 'The journal does not verify.');
  console.log(`\nThe journal verifies: ${entries} entries.`);
}

await runDemo(new URL('.', import.meta.url), play);
