import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { STARTER_FILES } from '../../cli/init-files.ts';
import { background, devIn, ROOT, run } from '../cli/palier.ts';
import { scratch } from '../stack/scratch.ts';
import { calls, finish, use, useStandIn } from './stand-in.ts';

const standIn = await useStandIn();
/** No key or address of the developer's may reach a test. */
const NO_MODEL = { ANTHROPIC_API_KEY: '', ANTHROPIC_BASE_URL: '', OPENAI_API_KEY: '', OPENAI_BASE_URL: '', MODEL: '' };

const blocksIn = (page, language) =>
  [...readFileSync(join(ROOT, 'docs', page), 'utf8').matchAll(new RegExp(`^\`{3}${language}\n(.*?)^\`{3}`, 'gms'))].map(
    ([, code]) => code,
  );

// A user's project: the unpacked tarball, beside links to its dependencies and to what the user installed.
const cwd = scratch();
const installed = join(cwd, 'node_modules/palier');
const manifest = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
let packed;

beforeAll(async () => {
  const pack = await run('npm', ['pack', '--ignore-scripts', '--json', '--pack-destination', cwd], { cwd: ROOT });
  [packed] = JSON.parse(pack.stdout);
  mkdirSync(installed, { recursive: true });
  await run('tar', ['-xzf', join(cwd, packed.filename), '-C', installed, '--strip-components=1']);
  const link = (target, name) => {
    mkdirSync(dirname(join(cwd, 'node_modules', name)), { recursive: true });
    symlinkSync(target, join(cwd, 'node_modules', name));
  };
  for (const name of [...Object.keys(manifest.dependencies), '@types/node', '@ai-sdk/anthropic'])
    link(join(ROOT, 'node_modules', name), name);
  link(join(installed, manifest.bin.palier), '.bin/palier');
  writeFileSync(join(cwd, 'package.json'), '{ "type": "module" }');
  writeFileSync(join(cwd, 'palier.config.ts'), blocksIn('models.md', 'ts')[0]);
  writeFileSync(join(cwd, 'policy.yaml'), blocksIn('models.md', 'yaml')[0]);
});

test('the tarball holds the binary, the types and the bundle, and imports only what it depends on', () => {
  const paths = packed.files.map(({ path }) => path);
  expect(paths).toEqual(
    expect.arrayContaining(['bin/palier.js', 'dist/index.js', 'dist/index.d.ts', 'dist/workflow-bundle.js']),
  );
  expect(paths.filter((path) => !/^(bin|dist)\//.test(path)).sort()).toEqual(['LICENSE', 'README.md', 'package.json']);

  const IMPORT = /^(?:import|export) [^;'`]*from '([^.'][^']*)';$|\bimport\('([^.'][^']*)'\)/gm;
  const imports = paths
    .filter((path) => /\.(js|d\.ts)$/.test(path) && !/workflow-bundle|init-files/.test(path))
    .flatMap((path) =>
      [...readFileSync(join(installed, path), 'utf8').matchAll(IMPORT)].map(([, named, loaded]) => ({
        path,
        name: /^(@[^/]+\/)?[^/]+/.exec(named ?? loaded)[0],
      })),
    );
  expect(imports.map(({ name }) => name)).toContain('ai');
  const isDeclared = ({ path, name }) =>
    name.startsWith('node:') ||
    name in manifest.dependencies ||
    // Only a framework's own entry may need that framework.
    (name in manifest.peerDependencies && /frameworks\/(langchain|openai-agents)\./.test(path));
  expect(imports.filter((each) => !isDeclared(each))).toEqual([]);
});

test('without the frameworks, every other entry imports, and theirs name what to install', async () => {
  const load = (entry) => run(process.execPath, ['--input-type=module', '-e', `import '${entry}'`], { cwd });
  for (const entry of ['palier', 'palier/testing', 'palier/ai-sdk', 'palier/temporal'])
    expect(await load(entry)).toMatchObject({ code: 0, stderr: '' });
  expect((await load('palier/langchain')).stderr).toContain("Cannot find package '@langchain/");
  expect((await load('palier/openai-agents')).stderr).toContain("Cannot find package '@openai/agents'");
});

test("a user's strict compiler takes the types, and finds mistakes with them", async () => {
  writeFileSync(join(cwd, 'starter.ts'), STARTER_FILES['palier.config.ts']);
  writeFileSync(
    join(cwd, 'uses.ts'),
    `import { type Agent, createClient, type DecideContext, defineAgent } from 'palier';
    const base = { identity: 'a', version: '1', owner: 'lead', tools: [] };
    const agent: Agent = defineAgent({ ...base, decide: ({ steps }) => ({ done: steps.length }) });
    export const decide = (context: DecideContext) => agent.decide(context);
    export const vary = (fields: Partial<Agent>): Agent => defineAgent({ ...agent, ...fields });
    export const status: string = (await (await createClient({ url: '', apiKey: '' })).tasks.show('id')).status;
    // @ts-expect-error
    defineAgent({ ...base, model: 'vendor/large', instructions: 'Help.' });
    // @ts-expect-error
    defineAgent(base);`,
  );
  const flags = ['--noEmit', '--strict', '--module', 'nodenext', '--target', 'es2023', '--types', 'node'];
  const tsc = (...args) => run(join(ROOT, 'node_modules/.bin/tsc'), [...flags, ...args], { cwd });
  // Palier's own declarations are checked too. A provider's are its own affair.
  expect(await tsc('starter.ts', 'uses.ts')).toMatchObject({ stdout: '', code: 0 });
  expect(await tsc('--skipLibCheck', 'palier.config.ts')).toMatchObject({ stdout: '', code: 0 });
});

test("the guide's agent runs from the tarball, and a killed worker does not ask for its answer again", async () => {
  const order = { orderId: '1001' };
  const asked = standIn.enter('first', [calls(use('refund_order', order), use('get_order', order)), finish()]);
  const env = { ...NO_MODEL, ANTHROPIC_API_KEY: 'stand-in', ANTHROPIC_BASE_URL: standIn.url };
  const bin = join(cwd, 'node_modules/.bin/palier');
  const dev = await background(bin, ['dev', '--port', '0'], /approval list/, { cwd, env });
  const commands = blocksIn('models.md', 'sh')[0]
    .trim()
    .replaceAll('npx palier', 'node_modules/.bin/palier')
    .split('\n');
  const type = async (lines) =>
    expect(await run('/bin/sh', ['-ec', lines.join('\n')], { cwd })).toMatchObject({ code: 0, stderr: '' });

  await type(commands.slice(0, 2));
  process.kill(Number(/PID (\d+)/.exec(dev.output())[1]), 'SIGKILL');
  await type(commands.slice(2));
  expect(await (await devIn(cwd)).admin.tasks.show('first')).toMatchObject({
    status: 'completed',
    steps: [{ status: 'verified' }, { status: 'read', output: { refunded: true } }],
  });
  expect(asked).toHaveLength(2);
  await dev.stop();
});

test('the example runs on its stand-in, and leaves nothing behind', async () => {
  const TMPDIR = scratch();
  const { code, stdout, stderr } = await run(process.execPath, [join(ROOT, 'examples/model/demo.js')], {
    env: { ...NO_MODEL, TMPDIR },
  });
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(stdout).toMatch(/stands in.*HTTP 429.*refund_charge.*approves.*step\.verified.*"refundedCents":4200/s);
  expect(readdirSync(TMPDIR)).toEqual([]);
});
