// The frameworks take what `govern` gives, and a declaration knows its tool's input. Compiled, and never run.
import { Agent, tool as agentsTool } from '@openai/agents';
import { generateText, tool as sdkTool } from 'ai';
import { createAgent, tool as langchainTool } from 'langchain';
import { defineTool } from 'palier';
import * as sdk from 'palier/ai-sdk';
import * as langchain from 'palier/langchain';
import * as agents from 'palier/openai-agents';
import { z } from 'zod';

const schema = z.object({ orderId: z.string() });
const execute = ({ orderId }: { orderId: string }) => ({ orderId });
const about = { name: 'refund', description: '' };
const ofSdk = sdkTool({ inputSchema: schema, execute });
const ofAgents = agentsTool({ ...about, parameters: schema, execute });
const ofLangchain = langchainTool(execute, { ...about, schema });

sdk.palierTool(ofSdk, {
  name: 'a',
  effect: 'irreversible',
  resource: ({ orderId }) => orderId,
  verify: (_input, { output }) => !output.orderId,
});
agents.palierTool(ofAgents, { effect: 'read', resource: ({ orderId }) => orderId });
langchain.palierTool(ofLangchain, { effect: 'reversible', compensate: { run: ({ orderId }) => orderId } });
// @ts-expect-error
sdk.palierTool(ofSdk, { name: 'a', effect: 'read', resource: ({ ordrId }) => ordrId });
// @ts-expect-error
agents.palierTool(ofAgents, { effect: 'read', resource: ({ ordrId }) => ordrId });
// @ts-expect-error
langchain.palierTool(ofLangchain, { effect: 'read', resource: ({ ordrId }) => ordrId });
// @ts-expect-error
sdk.palierTool(ofSdk, { name: 'a', effect: 'reversible' });
// @ts-expect-error
agents.palierTool(ofAgents, { effect: 'reversible' });
// @ts-expect-error
langchain.palierTool(ofLangchain, { effect: 'draft' });

defineTool({ name: 'a', effect: 'read', input: { type: 'object', required: ['orderId'] }, run: execute });
defineTool({
  name: 'a',
  effect: 'read',
  input: { '~standard': schema['~standard'] },
  run: ({ orderId }) => orderId.trim(),
});

await generateText({ model: '', prompt: '', tools: await sdk.govern({ session: ({ id }) => id }) });
export const first = new Agent<{ id: string }>({ name: '', tools: await agents.govern({ session: ({ id }) => id }) });
createAgent({
  model: '',
  tools: await langchain.govern({ session: ({ context }) => context.id }),
});
