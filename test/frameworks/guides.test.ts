import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { background, palier, ROOT, run, startDev } from '../cli/palier.ts';
import { blocksOf } from '../mcp/guide.ts';
import { scratch } from '../stack/scratch.ts';
import { until } from '../support/until.ts';
import { useModel } from './model.ts';

// The code of each guide, in processes of its own, against `palier dev`.

const model = await useModel();
const MODELS = {
  'ai-sdk': `import { createOpenAI } from '@ai-sdk/openai';
    export const model = createOpenAI({ baseURL: '${model.url}', apiKey: 'none' }).chat(process.env.MODEL);`,
  'openai-agents': `import { OpenAIProvider, setTracingDisabled } from '@openai/agents';
    setTracingDisabled(true);
    export const model = await new OpenAIProvider({ baseURL: '${model.url}', apiKey: 'none', useResponses: false }).getModel(process.env.MODEL);`,
  langchain: `import { ChatOpenAI } from '@langchain/openai';
    export const model = new ChatOpenAI({ model: process.env.MODEL, apiKey: 'none', configuration: { baseURL: '${model.url}' } });`,
};
const GUIDES = Object.keys(MODELS);
const SHOP = `import { appendFileSync } from 'node:fs';
  export const shop = {
    order: (orderId) => ({ orderId, totalCents: 4200 }),
    refund: (orderId) => (appendFileSync(new URL('refunds', import.meta.url), 'x'), { refunded: orderId }),
  };`;
const CHECKPOINTER = `import { existsSync, readFileSync, writeFileSync } from 'node:fs';
  import { deserialize, serialize } from 'node:v8';
  import { MemorySaver } from '@langchain/langgraph';
  export const checkpointer = new MemorySaver();
  if (existsSync('saved.json')) Object.assign(checkpointer, deserialize(readFileSync('saved.json')));
  const putWrites = checkpointer.putWrites.bind(checkpointer);
  checkpointer.putWrites = async (config, writes, taskId) => {
    await putWrites(config, writes, taskId);
    if (existsSync('saved.json') || writes.some(([channel]) => channel === '__resume__'))
      writeFileSync('saved.json', serialize({ storage: checkpointer.storage, writes: checkpointer.writes }));
  };`;

const cwd = scratch();
const side = (diff, dropped) =>
  diff
    .split('\n')
    .filter((line) => !line.startsWith(dropped))
    .map((line) => line.slice(1))
    .join('\n');
let dev;
const keys = {};

beforeAll(async () => {
  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(ROOT, join(cwd, 'node_modules/palier'));
  for (const name of ['zod', 'ai', '@ai-sdk', '@openai', 'langchain', '@langchain'])
    symlinkSync(join(ROOT, 'node_modules', name), join(cwd, 'node_modules', name));
  writeFileSync(join(cwd, 'package.json'), '{ "type": "module" }');
  for (const guide of GUIDES) {
    const [diff] = blocksOf(`${guide}.md`, 'diff');
    const files = {
      ...Object.fromEntries(blocksOf(`${guide}.md`, 'js').map((code) => [/^\/\/ (\S+)/.exec(code)[1], code])),
      ...{ 'before.js': side(diff, '+'), 'agent.js': side(diff, '-') },
      ...{ 'model.js': MODELS[guide], 'shop.js': SHOP, 'checkpointer.js': CHECKPOINTER },
    };
    mkdirSync(join(cwd, guide));
    for (const [name, code] of Object.entries(files)) writeFileSync(join(cwd, guide, name), code);
  }
  // One stack serves the three configs, each under an identity of its own.
  const imports = GUIDES.map((guide, at) => `import c${at} from './${guide}/palier.config.js';`);
  const agents = GUIDES.map((guide, at) => `{ ...c${at}.agents[0], identity: '${guide}' }`);
  writeFileSync(join(cwd, 'palier.config.js'), `${imports.join('\n')}\nexport default { ...c0, agents: [${agents}] };`);
  writeFileSync(join(cwd, 'policy.yaml'), blocksOf('frameworks.md', 'yaml')[0].replace('assistant', GUIDES.join(', ')));
  dev = await startDev(cwd);
  for (const guide of GUIDES) {
    for (const line of blocksOf('frameworks.md', 'sh')[0].replaceAll('assistant', guide).trim().split('\n')) {
      const words = line.match(/"[^"]*"|\S+/g).map((word) => word.replaceAll('"', ''));
      keys[guide] = /plr_\S+/.exec((await palier(words.slice(1), { cwd })).stdout)?.[0];
    }
  }
});

/** The full run takes longer than any client's default timeout, and than the agent's turns would last if it polled. */
const APPROVAL_MS = process.env.PALIER_FULL_TESTS === '1' ? 70_000 : 0;
const ORDER = { orderId: '1001' };
const TOLD =
  'Told: {"orderId":"1001","totalCents":4200} | {"refunded":"1001"} | {"orderId":"1002","totalCents":4200}\n';
const refundsOf = (guide) => readFileSync(join(cwd, guide, 'refunds'), 'utf8').length;

function prepare(guide, name, orderId = '1001') {
  const script = [
    [['get_order', ORDER]],
    [
      ['refund_order', { orderId }],
      ['get_order', { orderId: '1002' }],
    ],
  ];
  const env = {
    MODEL: `${guide}-${name}`,
    PALIER_URL: dev.file.url,
    PALIER_API_KEY: keys[guide],
    LANGSMITH_TRACING: 'false',
  };
  return { asked: model.enter(env.MODEL, script), options: { cwd: join(cwd, guide), env } };
}

/** The refund of a session, once the read beside it has passed it. */
async function pendingRefund(guide, session) {
  const task = await until(async () => {
    const found = (await dev.admin.tasks.list({ agent: guide })).items.find((each) => each.session === session);
    const shown = found && (await dev.admin.tasks.show(found.id));
    return shown?.steps.map(({ status }) => status).join() === 'read,awaiting_approval,read' && shown;
  });
  return (await dev.admin.approvals.list({ taskId: task.id })).items[0];
}
const approve = ({ id, digest }) => dev.approver.approvals.approve(id, { digest });

describe.each(GUIDES)('%s', (guide) => {
  test.concurrent('two changed lines govern the agent, and a killed run is resumed by another process', async () => {
    expect(blocksOf(`${guide}.md`, 'diff')[0].match(/^\+/gm)).toHaveLength(2);
    const plain = prepare(guide, 'plain');
    expect(await run(process.execPath, ['before.js'], plain.options)).toEqual({ code: 0, stdout: TOLD, stderr: '' });

    const governed = prepare(guide, 'governed');
    const ending = run(process.execPath, ['agent.js'], governed.options);
    const approval = await pendingRefund(guide, 'ticket-7');
    expect([approval.objective, refundsOf(guide), governed.asked.length]).toEqual(['Refund order 1001', 1, 2]);
    await sleep(APPROVAL_MS);
    await approve(approval);
    expect(await ending).toEqual({ code: 0, stdout: TOLD, stderr: '' });
    expect([refundsOf(guide), governed.asked.length]).toEqual([2, plain.asked.length]);

    const saved = prepare(guide, 'saved', '1003');
    const first = await background(
      process.execPath,
      ['--import', 'data:text/javascript,console.log("up")', 'resume.js'],
      /up/,
      saved.options,
    );
    const later = await pendingRefund(guide, 'ticket-8');
    await until(
      () => existsSync(join(cwd, guide, 'saved.json')) && readFileSync(join(cwd, guide, 'saved.json')).length,
      first.output,
    );
    process.kill(first.pid, 'SIGKILL');
    // The run has been approved in its framework, which moves nothing.
    expect([(await dev.admin.approvals.show(later.id)).status, refundsOf(guide)]).toEqual(['pending', 2]);
    const resumed = run(process.execPath, ['resume.js'], saved.options);
    await approve(later);
    const { stdout, ...rest } = await resumed;
    expect([rest, stdout.trim().slice(6).split(' | ').sort()]).toEqual([
      { code: 0, stderr: '' },
      ['{"orderId":"1001","totalCents":4200}', '{"orderId":"1002","totalCents":4200}', '{"refunded":"1003"}'],
    ]);
    expect([refundsOf(guide), saved.asked.length]).toEqual([3, plain.asked.length]);
  });
});
