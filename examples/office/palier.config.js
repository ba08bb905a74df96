// Three versions of one agent, registered only so that their logs have something to count for. None of them runs.
import { defineAgent, defineConfig, defineTool, NothingHappened } from 'palier';
import { z } from 'zod';
import { VERSIONS, writesOf } from './logs.js';

function run() {
  throw new NothingHappened('not_connected', 'This example has no office behind it.');
}

export default defineConfig({
  environment: 'production',
  agents: VERSIONS.map((version) =>
    defineAgent({
      identity: 'office',
      version,
      owner: 'office-lead',
      tools: writesOf(version).map((name) =>
        defineTool({ name, input: z.looseObject({}), effect: 'irreversible', run }),
      ),
      decide: () => ({ handOver: 'This version exists only in its logs.' }),
    }),
  ),
});
