import { z } from 'zod';
import { defineAgent, defineTool } from '../../dist/index.js';
import { completed, startPalier } from '../stage.js';
import { callTool, decide, RUNS } from '../work.js';

const TOOLS = new Map(RUNS.flat().map(({ tool, write }) => [tool, write]));
const input = z.object({ run: z.int(), at: z.int(), args: z.unknown() });
const WRITE = { effect: 'reversible', category: 'change', verify: () => true, compensate: { run() {} } };

export function benchAgent({ isLocal, hasQuickReads = true }) {
  return defineAgent({
    identity: 'bench',
    version: '1',
    owner: 'admin',
    quick: isLocal,
    tools: [...TOOLS].map(([name, write]) =>
      defineTool({
        name,
        input,
        run: callTool,
        resource: ({ run }) => `runs/${run}`,
        ...(write ? WRITE : { effect: 'read', quick: hasQuickReads }),
      }),
    ),
    decide: ({ input: run, steps }) => decide(run, steps.length),
  });
}

export const POLICY = `rules:
  - { id: reads, decision: allow, when: "effect == 'read' && resource.startsWith('runs/')" }
  - { id: writes, decision: allow, when: "category == 'change' && task.actions < 100" }`;

export async function start(site, options) {
  const { api } = await startPalier(site, benchAgent(options), { policy: POLICY, store: options.store });
  await api.grants.add({ agent: 'bench', category: 'change', tier: 'auto', override: 'A benchmark' });
  return async (id, run) => {
    await api.tasks.start({ id, agent: 'bench', objective: 'Replay a run', input: run });
    // Where a busy Temporal has missed its start, the sweep starts the workflow.
    const status = await site.temporal.workflow
      .getHandle(id)
      .result()
      .catch(async () => (await completed({ api, signal: site.signal }, id)).status);
    if (status !== 'completed') throw new Error(`The task ${id} is ${status}.`);
  };
}
