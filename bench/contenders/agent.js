import { z } from 'zod';
import { defineAgent, defineTool } from '../../dist/index.js';
import { callTool, decide, RUNS } from '../work.js';

const TOOLS = new Map(RUNS.flat().map(({ tool, write }) => [tool, write]));
const input = z.object({ run: z.int(), at: z.int(), args: z.unknown() });
const WRITE = { effect: 'reversible', category: 'change', verify: () => true, compensate: { run() {} } };

export function benchAgent({ isLocal, hasFacts = false, hasQuickReads = !hasFacts }) {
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
        facts: hasFacts ? () => ({ status: 'open' }) : undefined,
        resource: ({ run }) => `runs/${run}`,
        ...(write ? WRITE : { effect: 'read', quick: hasQuickReads }),
      }),
    ),
    decide: ({ input: run, steps }) => decide(run, steps.length),
  });
}
