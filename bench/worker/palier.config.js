// The agents of the benchmarks that measure a worker in a process of its own.
import { defineAgent, defineConfig, defineTool } from 'palier';
import { z } from 'zod';
import { benchAgent } from '../contenders/agent.js';

const pay = defineTool({ name: 'pay', input: z.object({}), effect: 'irreversible', run: () => 'paid' });
const decide = ({ steps }) => (steps.length === 0 ? { call: 'pay' } : { done: steps[0].status });
const payer = defineAgent({ identity: 'payer', version: '1', owner: 'admin', tools: [pay], quick: true, decide });

export default defineConfig({
  environment: 'development',
  agents: [process.env.BENCH_AGENT === 'payer' ? payer : benchAgent({ isLocal: false })],
});
