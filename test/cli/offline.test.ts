import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { NOUNS } from '../../cli/api.ts';
import { inert } from '../../cli/terminal.ts';
import { freePort } from '../../devtools/stack/processes.ts';
import { listRoutes } from '../../domain/routes.ts';
import { scratch } from '../stack/scratch.ts';
import { CONFIG, palier, ROOT } from './palier.ts';

function folderWith(files) {
  const cwd = scratch();
  mkdirSync(join(cwd, '.palier'));
  for (const [name, text] of Object.entries(files)) writeFileSync(join(cwd, name), text);
  return cwd;
}

const failure = (code, text) => ({ code, stdout: '', stderr: expect.stringContaining(text) });

test('every route has a command', () => {
  const commands = NOUNS.flatMap(([, specs]) => specs);
  const covered = commands.flatMap((spec) => (spec.name === 'export' ? [] : [spec.route, ...(spec.covers ?? [])]));
  const names = (routes) => routes.map(({ method, path }) => `${method} ${path}`);
  expect(names(covered)).toEqual(expect.arrayContaining(names(listRoutes())));
});

test('what a terminal would obey or hide becomes an escape, which JSON reads back', () => {
  const text = 'é日😀\u001b[2J\u009b\u007f\r\n\u202e\u2066\u200b\u00ad\u3164\u2028\u{e0041}';
  expect(inert(text)).toBe(
    'é日😀\\u001b[2J\\u009b\\u007f\\r\\n\\u202e\\u2066\\u200b\\u00ad\\u3164\\u2028\\udb40\\udc41',
  );
  expect(JSON.parse(inert(JSON.stringify(text)))).toBe(text);
});

test('--version and --help', async () => {
  const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  expect(await palier(['--version'])).toMatchObject({ code: 0, stdout: `${version}\n` });
  const help = await palier(['grant', 'add', '--help']);
  expect(help).toMatchObject({ code: 0, stdout: expect.stringMatching(/--tier.*one of shadow[\s\S]*--max-amount/) });
});

describe('bad input', () => {
  const cwd = folderWith({});
  const start = ['task', 'start', 'clerk', 'work'];

  test.concurrent.each([
    ['a misspelt command', ['task', 'lst'], 2, 'Did you mean list?'],
    ['a missing field', ['task', 'start', 'clerk'], 2, '--objective is required'],
    ['a field given twice', [...start, '--agent', 'other'], 2, 'too many arguments'],
    ['a word for a number', ['dev', '--workers', 'two'], 2, 'whole number'],
    ['too little patience', ['worker', '--patience-ms', '999'], 2, 'from 1000 to'],
    ['a missing plan', ['plan', 'run', 'gone.yaml'], 1, 'gone.yaml cannot be read'],
    ['an escape in an argument', ['task', '\u001b[2J'], 2, "'\\u001b[2J'"],
    ['malformed JSON', [...start, '--input', '{"a":'], 1, '--input is not valid JSON'],
    ['deep nesting', [...start, '--input', '['.repeat(10_000) + ']'.repeat(10_000)], 1, 'nested more than 64'],
    ['a missing file', [...start, '--input', '@gone.json'], 1, 'gone.json cannot be read'],
    ['a long ID', ['task', 'show', 'x'.repeat(50_000)], 1, 'at most 200 characters'],
    ['no known server', ['task', 'list'], 1, 'Run "palier dev"'],
    ['no settings', ['serve'], 1, 'PALIER_DATABASE_URL is not set'],
  ])('%s', async (_name, args, code, text) => {
    expect(await palier(args, { cwd })).toEqual(failure(code, text));
  });

  test('a server that is not there, as a problem', async () => {
    const url = `http://127.0.0.1:${await freePort()}`;
    const { code, stdout } = await palier(['task', 'list', '--url', url, '--key', 'k', '--json'], { cwd });
    expect([code, JSON.parse(stdout)]).toMatchObject([1, { status: 503, code: 'unavailable' }]);
  });
});

test('flags outrank the environment, which outranks dev.json, whose key stays with its server', async () => {
  const seen = [];
  const server = createServer((request, response) => {
    seen.push(`${request.url.split('/')[1]} ${request.headers.authorization}`);
    response.end('{"items":[],"next":null}');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const at = (name) => `http://127.0.0.1:${server.address().port}/${name}`;
  const dev = { url: at('dev'), apiKey: 'dev-key', approverKey: 'other', env: {} };
  const cwd = folderWith({ '.palier/dev.json': JSON.stringify(dev) });
  const env = { PALIER_URL: at('env'), PALIER_API_KEY: 'env-key' };

  await palier(['task', 'list', '--data', join(cwd, '.palier')]);
  await palier(['task', 'list'], { cwd, env });
  await palier(['task', 'list', '--url', at('flag'), '--key', 'flag-key'], { cwd, env });
  const keyless = await palier(['task', 'list', '--url', at('flag')], { cwd });
  server.close();

  expect(seen).toEqual(['dev Bearer dev-key', 'env Bearer env-key', 'flag Bearer flag-key']);
  expect(keyless).toEqual(failure(1, 'needs an API key'));
});

test('init writes nothing beside a file of its own names', async () => {
  const cwd = folderWith({ 'policy.yaml': 'mine' });
  expect(await palier(['init'], { cwd })).toEqual(failure(1, 'already has policy.yaml'));
  expect(readdirSync(cwd).sort()).toEqual(['.palier', 'policy.yaml']);
  expect(readFileSync(join(cwd, 'policy.yaml'), 'utf8')).toBe('mine');
});

test.concurrent.each([
  ['config', "owner: 'lead', tools: 3", 'rules: []', 'agents[0].tools'],
  ['policy', "owner: 'lead', tools: []", 'rules:\n  - { id: a, decision: maybe }', 'policy.yaml:2:24'],
])('a mistake in the %s stops dev before anything starts', async (_name, fields, policy, text) => {
  const agent = `{ identity: 'a', version: '1', decide() {}, ${fields} }`;
  const cwd = folderWith({
    'palier.config.mjs': `export default { environment: 'development', policy: 'policy.yaml', agents: [${agent}] };`,
    'policy.yaml': policy,
  });
  expect(await palier(['dev', '--data', 'state'], { cwd })).toEqual(failure(1, text));
  expect(existsSync(join(cwd, 'state'))).toBe(false);
});

describe('policy commands with no server', () => {
  const cases = (expected) => `cases:\n  - { name: a look, call: { agent: clerk, tool: look }, expect: ${expected} }\n`;
  const cwd = folderWith({
    'reads.yaml':
      "\uFEFFrules:\r\n\r\n  - { id: reads, decision: allow, tools: [look, lok], when: effect == 'read' }\r\n",
    'broken.yaml': 'rules:\n  - { id: a, decision: allow, when: "amount >" }\n',
    'allow.yaml': cases('allow'),
    'deny.yaml': cases('deny'),
  });
  const config = ['--config', CONFIG];

  test.concurrent.each([
    [['check', 'reads.yaml'], 0, /valid, with 0 warnings/],
    [['check', 'reads.yaml', ...config], 0, /reads.yaml:3:\d+: warning: Unknown tool "lok"/],
    [['check', 'broken.yaml'], 1, /broken.yaml:2:\d+: error/],
    [['test', 'allow.yaml', '--policy', 'reads.yaml', ...config], 0, /1 case passed/],
    [['test', 'deny.yaml', ...config], 1, /FAIL.*line 2[\s\S]*expected deny, got allow by anything/],
    [['explain', 'clerk', 'look', '--policy', 'reads.yaml'], 0, /decision: deny[\s\S]*effect == 'read'/],
  ])('%j', async (args, code, pattern) => {
    expect(await palier(['policy', ...args], { cwd })).toMatchObject({ code, stdout: expect.stringMatching(pattern) });
  });
});
