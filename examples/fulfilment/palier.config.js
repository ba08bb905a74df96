import { defineAgent, defineConfig, defineWorkflowAgent } from 'palier';
import { getOrder, refundOrder } from '../shop/tools.js';

// It follows a fixed plan, so that the example needs no model.
const returns = defineAgent({
  identity: 'returns',
  version: '1',
  owner: 'support-lead',
  tools: [getOrder],
  decide({ input, steps: [read] }) {
    if (!read) return { call: 'get_order', input };
    return read.error ? { fail: read.error.code } : { done: { isEligible: read.output.status === 'delivered' } };
  },
});

// The order workflow chooses these calls, so there is nothing to decide.
const orders = defineWorkflowAgent({ identity: 'orders', version: '1', owner: 'orders-lead', tools: [refundOrder] });

export default defineConfig({ environment: 'development', policy: './policy.yaml', agents: [returns, orders] });
