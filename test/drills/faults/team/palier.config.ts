import { defineAgent, defineConfig, defineTool } from 'palier';
import { z } from 'zod';

async function ask(method, order, signal?) {
  const response = await fetch(`${process.env.SHOP_URL}/${order}`, { method, signal });
  return response.json();
}

const refund = defineTool({
  name: 'refund',
  input: z.object({ order: z.string() }),
  effect: 'irreversible',
  timeoutMs: 4000,
  settleMs: 1000,
  run: ({ order }, { signal }) => ask('POST', order, signal),
  lookup: async ({ order }, { signal }) => ({ found: (await ask('GET', order, signal)) > 0 }),
});

const support = defineAgent({
  identity: 'support',
  version: '1',
  owner: 'support-lead',
  tools: [refund],
  decide: ({ input, steps }) => (steps.length === 0 && input ? { call: 'refund', input } : { done: 'finished' }),
});

export const countEffects = ({ input }) => ask('GET', input.order);

export default defineConfig({ environment: 'staging', policy: './policy.yaml', agents: [support] });
