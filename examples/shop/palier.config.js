import { defineAgent, defineConfig } from 'palier';
import { changeAddress, draftReply, getOrder, refundOrder } from './tools.js';

// These two follow fixed plans, so that the example needs no model. Palier governs a model's decisions the same way.

function refund({ orderId }, last) {
  if (last.call === 'get_order') return { call: 'refund_order', input: { orderId } };
  if (last.call === 'refund_order' && last.error) {
    const text = `We could not refund order ${orderId} at once. A colleague will write to you.`;
    return { call: 'draft_reply', input: { orderId, text } };
  }
  return { done: { refunded: last.call === 'refund_order' && last.status === 'verified' } };
}

function move({ orderId, address }, last, messages) {
  if (last.call === 'get_order') return { call: 'change_address', input: { orderId, address } };
  if (messages.length === 0) return { ask: `Has the customer confirmed ${address}?` };
  return /^y/i.test(messages.at(-1).message) ? { done: { address } } : { fail: 'not_confirmed' };
}

const support = defineAgent({
  identity: 'support',
  version: '1',
  owner: 'support-lead',
  tools: [getOrder, draftReply, changeAddress, refundOrder],
  // The input is { orderId } for a refund, and { orderId, address } for a change of address.
  decide({ input, steps, messages }) {
    const last = steps.at(-1);
    if (!last) return { call: 'get_order', input: { orderId: input?.orderId } };
    if (last.error && last.call !== 'refund_order') return { fail: last.error.code, detail: last.error.message };
    return input.address === undefined ? refund(input, last) : move(input, last, messages);
  },
});

export default defineConfig({ environment: 'development', policy: './policy.yaml', agents: [support] });
