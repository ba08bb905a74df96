// From an approver's request to the start of the tool, one approval at a time.
import { z } from 'zod';
import { defineAgent, defineTool } from '../dist/index.js';
import { percentile } from './site.js';
import { benchmark, clientOn, completed } from './stage.js';

const WARM_UP = 10;
const startedAt = new Map();
const pay = defineTool({
  name: 'pay',
  input: z.object({}),
  effect: 'irreversible',
  facts: () => ({ isOpen: true }),
  run: (_input, { task }) => void startedAt.set(task.id, performance.now()),
});
const decide = ({ steps }) => (steps.length === 0 ? { call: 'pay' } : { done: 'paid' });

await benchmark({
  option: { name: 'approvals', fallback: 100, max: 10_000 },
  agent: () => defineAgent({ identity: 'bench', version: '1', owner: 'admin', tools: [pay], decide }),
  async measure(stage, approvals, site) {
    const { api } = stage;
    const approver = await clientOn(site, stage.settings, 'approver');
    await api.grants.add({ agent: 'bench', category: 'pay', tier: 'approval', override: 'A benchmark' });
    const delays = [];
    while (delays.length < WARM_UP + approvals) {
      const { id } = await api.tasks.start({ agent: 'bench', objective: 'Pay' });
      await api.tasks.wait(id);
      const [asked] = (await api.approvals.list({ taskId: id })).items;
      // Until its workflow has gone to sleep, the stack is not idle.
      await new Promise((resolve) => setTimeout(resolve, 100));
      const from = performance.now();
      await approver.approvals.approve(asked.id, { digest: asked.digest });
      await completed(stage, id);
      delays.push(startedAt.get(id) - from);
    }
    const [p50, p95, max] = [0.5, 0.95, 1].map((share) => Math.round(percentile(delays.slice(WARM_UP), share)));
    return { approvals, p50, p95, max };
  },
  describe: ({ approvals, p50, p95, max }) => [
    `${approvals} approvals: median ${p50} ms, 95th percentile ${p95} ms, longest ${max} ms.`,
  ],
});
