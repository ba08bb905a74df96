import { defineAgent, defineConfig, httpTool } from 'palier';
import { z } from 'zod';

const refund = httpTool({
  ...{ name: 'refund', effect: 'irreversible', input: z.object({ note: z.string() }) },
  ...{ baseUrl: process.env.TARGET_URL, method: 'POST', path: '/refunds', idempotent: { windowMs: 3_600_000 } },
});
const decide = ({ input, steps }) => (steps.length === 0 ? { call: 'refund', input } : { done: null });

export default defineConfig({
  environment: 'development',
  policy: '../cli/project/policy.yaml',
  agents: [defineAgent({ identity: 'clerk', version: '1', owner: 'lead', tools: [refund], decide })],
});
