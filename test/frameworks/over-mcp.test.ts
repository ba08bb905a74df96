import { setTimeout as sleep } from 'node:timers/promises';
import { createOpenAI } from '@ai-sdk/openai';
import { ChatOpenAI } from '@langchain/openai';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { Client as ClientV1 } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport as TransportV1 } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { Agent, OpenAIProvider, Runner } from '@openai/agents';
import { generateText, stepCountIs } from 'ai';
import { createAgent } from 'langchain';
import { listen } from '../../server/server.ts';
import { BIN } from '../cli/palier.ts';
import { blocksOf, importBlock } from '../mcp/guide.ts';
import { scratch } from '../stack/scratch.ts';
import { useRig } from '../support/rig.ts';
import { until } from '../support/until.ts';
import { useModel } from './model.ts';

// The guide's settings for each MCP client, with an approval that outlasts the default timeout of every one.

const APPROVAL_MS = 70_000;
const GUIDE = 'mcp-server.md';
const [configCode, clientCode, ...settings] = blocksOf(GUIDE, 'js');
const folder = scratch();
const { default: config } = await importBlock(configCode, folder);
const rig = useRig(undefined, { agents: () => config.agents, policy: blocksOf(GUIDE, 'yaml')[0] });
const model = await useModel();
const connection = { baseURL: model.url, apiKey: 'none' };
process.env.LANGSMITH_TRACING = 'false';

const AGENTS = {
  async agents({ server }) {
    const runner = new Runner({
      tracingDisabled: true,
      modelProvider: new OpenAIProvider({ ...connection, useResponses: false }),
    });
    const agent = new Agent({ name: 'Support', model: 'agents', mcpServers: [server] });
    return (await runner.run(agent, 'Refund it', { maxTurns: 2 }).finally(() => server.close())).finalOutput;
  },
  async langchain({ client, tools }) {
    const agent = createAgent({
      model: new ChatOpenAI({ model: 'langchain', apiKey: 'none', configuration: connection }),
      tools,
    });
    return (
      await agent.invoke({ messages: 'Refund it' }, { recursionLimit: 4 }).finally(() => client.close())
    ).messages.at(-1).text;
  },
  async sdk({ client, tools }) {
    const request = {
      model: createOpenAI(connection).chat('sdk'),
      tools,
      prompt: 'Refund it',
      stopWhen: stepCountIs(2),
    };
    return (await generateText(request).finally(() => client.close())).text;
  },
};

test('every client is told the result of an approval that takes 70 seconds, and no model is asked more than twice', async () => {
  const server = await listen(rig.service, { host: '127.0.0.1', port: 0 });
  await rig.admin.grants.add({ agent: 'assistant', category: 'refund', tier: 'approval', override: 'test' });
  const newKey = async () => (await rig.admin.outside.key({ agent: 'assistant', subject: 'runner' })).key;
  const withKey = async (code) =>
    code
      .replace('process.env.PALIER_URL', `'${server.url}'`)
      .replace('process.env.PALIER_API_KEY', `'${await newKey()}'`);
  const address = clientCode.match(/^const (url|headers) = .*$/gm).join('\n');
  const order = { orderId: '1001' };

  const asked = [];
  const ends = [];
  for (const [at, [name, work]] of Object.entries(AGENTS).entries()) {
    const block = await importBlock(await withKey(`${address}\n${settings[at]}`), folder);
    const names = [block.tools].flat().flatMap((tool) => tool?.name ?? []);
    const tool = (own) => [names.find((each) => each.endsWith(own)) ?? own, order];
    asked.push(model.enter(name, [[tool('refund_order'), tool('get_order')]]));
    ends.push(work(block));
  }

  const call = { name: 'refund_order', arguments: order };
  const patient = { onprogress() {}, resetTimeoutOnProgress: true };
  const [v1, bridged] = [new ClientV1({ name: 'v1', version: '1' }), new Client({ name: 'bridged', version: '1' })];
  const { url, headers } = await importBlock(await withKey(`${address}\nexport { url, headers };`), folder);
  await v1.connect(new TransportV1(url, { requestInit: { headers } }));
  const { args } = JSON.parse(blocksOf(GUIDE, 'json')[0]).mcpServers.palier;
  const env = { PALIER_URL: server.url, PALIER_API_KEY: await newKey() };
  await bridged.connect(new StdioClientTransport({ command: process.execPath, args: [BIN, ...args.slice(2)], env }));
  ends.push(v1.callTool(call, undefined, patient), bridged.callTool(call, patient));
  ends.push(importBlock(await withKey(clientCode), folder).then((block) => block.default));

  const pending = async () => (await rig.admin.approvals.list({ status: 'pending' })).items;
  await Promise.race([until(async () => (await pending()).length === 6), ...ends]);
  await sleep(APPROVAL_MS);
  for (const approval of await pending()) await rig.approve(approval);
  const told = await Promise.all(ends);
  await Promise.all([v1.close(), bridged.close(), server.close()]);
  expect(told.map((each) => JSON.stringify(each))).toEqual(Array(6).fill(expect.stringContaining('verified')));
  expect(told.slice(0, 3)).toEqual(Array(3).fill(expect.stringContaining('4200')));
  expect(asked.map(({ length }) => length)).toEqual([2, 2, 2]);
});
