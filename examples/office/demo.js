// Counts three versions' recorded runs as evidence, on one server, and prints each version's table.
import assert from 'node:assert/strict';
import { createClient } from 'palier';
import { runDemo } from '../stack.js';
import { logOf, VERSIONS } from './logs.js';

async function play(stack) {
  const { url, apiKey } = await stack.start();
  const client = await createClient({ url, apiKey });
  const bounds = [];
  for (const version of VERSIONS) {
    const agent = `office@${version}`;
    const before = (await client.agents.evidence(agent)).categories.reduce((sum, { samples }) => sum + samples, 0);
    assert.equal(before, 0, `${agent} has inherited evidence.`);
    console.log(`${agent} starts with ${before} samples.`);
    const flags = ['--record-evidence', '--evidence-only', '--agent', agent, '--url', url, '--key', apiKey];
    console.log(await stack.palier('replay', logOf(version), ...flags));
    for (const { category, bound } of (await client.agents.evidence(agent)).categories)
      bounds.push({ agent, category, bound });
  }
  const [best] = bounds.sort((a, b) => a.bound - b.bound);
  console.log(`The lowest bound of all is ${(best.bound * 100).toFixed(1)}%: ${best.agent} in ${best.category}.`);
}

await runDemo(new URL('.', import.meta.url), play);
