import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { scratch } from '../stack/scratch.ts';
import { until } from '../support/until.ts';
import { BIN, CONFIG, inTerminal, palier, run, startDev } from './palier.ts';

const cwd = scratch();
let admin;

beforeAll(async () => {
  ({ admin } = await startDev(cwd, ['--config', CONFIG]));
  for (const [category, tier] of Object.entries({ tag: 'auto', lose: 'auto', pay: 'approval' }))
    await admin.grants.add({ agent: 'clerk@1', category, tier, override: 'For a test' });
});

const cli = (line, ...more) => palier([...line.split(' '), ...more], { cwd });
const read = (name) => readFileSync(join(cwd, name), 'utf8');
const failure = (text) => ({ code: 1, stderr: expect.stringContaining(text) });

async function text(...args) {
  const result = await cli(...args);
  expect(result).toMatchObject({ code: 0 });
  return result.stdout;
}

const json = async (...args) => JSON.parse(await text(...args, '--json'));

async function paused(id, ...plan) {
  await admin.tasks.start({ id, agent: 'clerk@1', objective: 'Work', input: { plan } });
  return admin.tasks.wait(id);
}

const pending = async (id, input) => (await paused(id, { call: 'pay', input })).steps[0].approvalId;

describe('task', () => {
  test('start, reply, wait, show and list', async () => {
    writeFileSync(join(cwd, 'plan.json'), '\uFEFF{"plan":[{"ask":"Which one?"}]}');
    const asked = await text('task start --agent clerk --objective Ask --id asking --input @plan.json --wait');
    expect(asked).toMatch(/awaiting_reply[\s\S]*Which one\?[\s\S]*palier task reply asking/);
    expect(await cli('task wait asking --until ended --timeout-ms 1')).toMatchObject(failure('still awaiting_reply'));
    await text('task reply asking', 'The red one');
    expect(await json('task wait asking --until ended')).toMatchObject({
      status: 'completed',
      messages: [{ message: 'The red one' }],
    });
    expect(await json('task show asking')).toEqual(await admin.tasks.show('asking'));
    expect(await text('task list --status completed')).toMatch(/^ID +STATUS.*\nasking +completed +clerk@1/);
  });

  test('suspend, resume, complete and cancel', async () => {
    await pending('held', {});
    expect((await json('task suspend held --reason Checking')).status).toBe('suspended');
    expect((await json('task resume held')).status).not.toBe('suspended');
    await text('task cancel held --keep');
    expect(await cli('task wait held --until ended')).toMatchObject(failure('was cancelled'));
    expect(await cli('task watch held')).toMatchObject({
      ...failure('was cancelled'),
      stdout: expect.stringMatching(/^ +1 .* task\.started {2}clerk@1[\s\S]* task\.ended {2}status="cancelled".*\n$/),
    });

    await paused('manual', { handOver: 'Too hard' });
    await text('task complete manual --output {"by":"hand"}');
    expect((await admin.tasks.wait('manual', { until: 'ended' })).output).toEqual({ by: 'hand' });
  });

  test('failures', async () => {
    const failed = await cli('task start clerk Fail --wait --input {"plan":[{"fail":"no_luck"}]}');
    expect(failed).toMatchObject(failure('The task failed (no_luck)'));
    const unknown = await cli('task start nobody Work --json');
    expect([unknown.code, JSON.parse(unknown.stdout)]).toMatchObject([1, { status: 400, code: 'unknown_agent' }]);
  });
});

describe('approval', () => {
  test('list, show, reveal, and approve with an edit', async () => {
    const note = 'long '.repeat(2000);
    const id = await pending('edited', { pin: '4711-secret', note, cents: 5 });
    expect(await text('approval list --task edited')).toContain(note);
    const shown = await text('approval show', id);
    expect(shown).toContain(note);
    expect(shown).not.toContain('4711');
    expect(await text('approval reveal', id, 'pin')).toContain('"4711-secret"');
    expect(await cli('approval approve', id, '--digest', 'other')).toMatchObject(failure('stale_digest'));

    const { stdout, stderr } = await cli('approval approve', id, '--input', '{"cents":3}', '--json');
    expect([JSON.parse(stdout).status, stderr]).toEqual(['edited', expect.stringContaining(note)]);
    expect((await admin.tasks.wait('edited', { until: 'ended' })).steps[1].output.cents).toBe(3);
  });

  test('reject', async () => {
    await pending('refused', {});
    expect(await text('approval reject --task refused --reason Never')).toContain('is rejected');
    expect((await admin.tasks.show('refused')).steps[0].error.message).toBe('Rejected by approver: Never');
  });

  test('in a terminal it asks, and only a yes approves', async () => {
    const id = await pending('asked', { cents: 7 });
    const answer = (typed) => inTerminal([process.execPath, BIN, 'approval', 'approve', id], typed, { cwd });
    expect(await answer('\n')).toMatchObject({ code: 1, stdout: expect.stringContaining('{"cents":7}') });
    expect((await admin.approvals.show(id)).status).toBe('pending');
    expect((await answer('y\n')).code).toBe(0);
    expect((await admin.approvals.show(id)).status).toBe('approved');
  });
});

describe('teams', () => {
  const job = (objective, ...plan) => ({ agent: 'clerk@1', objective, input: { plan } });
  const delegate = (name, ...plan) => ({ call: 'delegate', input: { name, ...job(`Be the ${name}`, ...plan) } });
  const wait = { call: 'wait_for_tasks', input: {} };
  const look = { call: 'look', input: { at: 'sky' } };
  const ended = (id) => admin.tasks.wait(id, { until: 'ended' });

  test('task tree follows pages and nests descendants, and an approval shows its ancestry', async () => {
    const elder = delegate('elder', delegate('grandchild', { call: 'pay', input: { cents: 2 } }), wait);
    await admin.tasks.start({ id: 'top', ...job('Lead', elder, delegate('younger', look), wait) });
    const taskId = 'top/elder/grandchild';
    await until(async () => (await admin.approvals.list({ taskId })).items[0]);
    expect(await text('approval show --task', taskId)).toContain(
      `\n  top (clerk@1): Lead\n    top/elder (clerk@1): Be the elder\n      ${taskId} (clerk@1): Be the grandchild\n`,
    );
    await text('approval approve --task', taskId);
    await ended('top');

    const tree = await text('task tree top --limit 1');
    const names = ['top', '    top/elder', `        ${taskId}`, '    top/younger'];
    expect(tree.match(/^ *\S+(?= {2}completed)/gm)).toEqual(names);
    const calls = ['delegate', 'delegate', 'wait_for_tasks', 'delegate', 'wait_for_tasks', 'pay', 'look'];
    expect(tree.match(/(?<=\| \d +)\w+/g)).toEqual(calls);
    expect((await json('task tree top/elder --limit 1')).items.map(({ id }) => id)).toEqual(['top/elder', taskId]);
  });

  test('task show gives failed children, the cause and warnings', async () => {
    const broken = delegate('broken', { call: 'look', input: 7 }, { fail: 'invalid_input' });
    await admin.tasks.start({ id: 'let-down', ...job('Lead', broken, wait, look, look) });
    await ended('let-down');
    const shown = await text('task show let-down');
    expect(shown).toMatch(/^cause: +look in let-down\/broken: invalid_input/m);
    expect(shown).toMatch(/^Warning at step 3: look has been called 2 times/m);
    expect(shown).toMatch(/^FAILED CHILD.*\nlet-down\/broken +failed +no +invalid_input/m);
  });

  test('task show says where half a character was replaced', async () => {
    await admin.tasks.start({ id: 'cut', ...job('Read', { call: 'look', input: { cut: 'Thanks 😀' } }) });
    await ended('cut');
    expect(await text('task show cut')).toMatch(/^Warning at step 0: The result of look held .* replaced/m);
  });

  test('task start --after, task relaunch and message list', async () => {
    await paused('first', { handOver: 'Too hard' });
    const send = { call: 'send_message', input: { to: 'first', message: 'Any news?' } };
    await admin.tasks.start({ id: 'sender', ...job('Ask', send) });
    await until(async () => (await admin.messages.list({ status: 'pending' })).items[0]);
    const second = await json('task start clerk@1 Follow --id second --after first,sender');
    expect(second).toMatchObject({ status: 'blocked', after: ['first', 'sender'] });
    expect((await json('task relaunch second clerk@2')).agent).toBe('clerk@2');

    await admin.tasks.cancel('first');
    await until(async () => (await admin.messages.list({ status: 'dead' })).items[0]);
    expect(await text('message list --status dead')).toMatch(/ dead +sender +first .*Any news\?/);
  });

  test('plan run', async () => {
    const plan = (...steps) => ({
      id: 'from-file',
      tasks: [
        { id: 'b', after: ['a'], ...job('Second') },
        { id: 'a', ...job('First', ...steps) },
      ],
    });
    writeFileSync(join(cwd, 'good.json'), JSON.stringify(plan(look)));
    writeFileSync(join(cwd, 'doomed.json'), JSON.stringify(plan({ fail: 'no_luck' })));
    expect(await text('plan run good.json --wait')).toMatch(/from-file\/a +completed.*\nfrom-file\/b +completed/);
    expect(await cli('plan run doomed.json')).toMatchObject(failure('The plan from-file exists'));
    expect(await cli('plan run doomed.json --id doomed --wait')).toMatchObject(
      failure('doomed/a (failed), doomed/b (failed)'),
    );
    expect(await text('task tree doomed')).toMatch(/^doomed\/a +failed[\s\S]*no_luck[\s\S]*after: +doomed\/a/);
  });
});

test('operation list, show, undo and resolve; alert list and acknowledge', async () => {
  const tagged = (await paused('tagged', { call: 'tag', input: {} })).steps[0].operationId;
  expect(await text('operation list --task-id tagged')).toMatch(new RegExp(`${tagged} +happened`));
  await text('operation undo', tagged);
  await until(async () => (await admin.operations.show(tagged)).stepStatus === 'compensated');
  expect(await text('operation show', `${tagged}:undo`)).toMatch(/kind: +undo/);

  const lost = (await paused('lost', { call: 'lose', input: {} })).steps[0].operationId;
  const [alert] = /^\S+(?= +unknown_outcome +clerk@1 +lost)/m.exec(await text('alert list --status open'));
  expect((await json('alert acknowledge', alert)).acknowledgedBy).toBe('admin');
  expect((await json('operation resolve', lost, 'happened')).status).toBe('happened');
});

test('grant, agent and key', async () => {
  expect(await cli('grant add clerk@2 tag auto')).toMatchObject(failure('evidence_required'));
  const grant = await json('grant add --agent clerk@2 --category tag --tier auto --max-amount 9.5 --override Test');
  expect(grant).toMatchObject({ tier: 'auto', maxAmount: 9.5 });
  await text('grant revoke', grant.id);
  expect(await text('grant list --status revoked')).toContain(grant.id);

  expect(await text('agent suspend clerk@2 --reason Faulty')).toContain('by admin: Faulty');
  expect(await text('agent reinstate clerk@2')).not.toContain('Faulty');
  await text('agent activate clerk@2');
  expect(await text('agent list')).toMatch(/clerk@2 +yes/);

  const { id, key, roles } = await json('key create nightly --roles starter,auditor --role owner');
  expect(roles).toEqual(['starter', 'auditor', 'owner']);
  expect(await text('key list --key', key)).toContain('nightly');
  await text('key revoke', id);
  expect(await cli('key list --key', key)).toMatchObject(failure('unauthenticated'));
});

test('policy show, apply, and check, explain and test on the server', async () => {
  writeFileSync(join(cwd, 'next.yaml'), `${await text('policy show')}  - { id: typo, decision: deny, tools: [lok] }\n`);
  writeFileSync(join(cwd, 'broken.yaml'), 'rules: [');
  writeFileSync(join(cwd, 'cases.yaml'), 'cases: [{ name: a, call: { agent: clerk, tool: lok }, expect: deny }]');
  expect(await text('policy check next.yaml --remote')).toContain('Unknown tool "lok"');
  expect(await text('policy apply next.yaml')).toContain('next.yaml is the active policy');
  expect(await cli('policy apply broken.yaml')).toMatchObject(failure('broken.yaml:1:'));
  expect(await cli('policy test cases.yaml --remote')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('No agent has a tool "lok".'),
  });
  writeFileSync(
    join(cwd, 'cases.yaml'),
    'cases: [{ name: a, call: { agent: clerk, tool: lok }, expect: deny, unknown: true }]',
  );
  expect(await text('policy test cases.yaml --remote')).toContain('1 case passed');
  expect((await json('policy explain --agent clerk --tool pay --amount 500')).rules).toEqual(['no-large-payments']);
});

test('text from agents and users stays text', async () => {
  const nasty = '\u001b[2J\u009b\u202e\u200b\r\nstatus: forged';
  const plan = [{ call: nasty }, { call: 'pay', input: { [nasty]: nasty } }];
  await admin.tasks.start({ id: 'nasty', agent: 'clerk@1', objective: nasty, input: { plan } });
  await admin.tasks.wait('nasty');
  const lines = [
    'task show nasty',
    'task list',
    'approval show --task nasty',
    'journal show nasty',
    'journal export --task nasty',
    'task list --json',
  ];
  for (const { stdout, stderr } of await Promise.all([...lines.map((line) => cli(line)), cli('task show', nasty)])) {
    expect(stdout + stderr).toContain('\\u001b[2J\\u009b\\u202e\\u200b\\r');
    expect(stdout + stderr).not.toMatch(/[^\n\x20-\x7e…]|^status: forged/m);
  }
});

describe('journal', () => {
  const everything = async () => (await admin.journal.show({ limit: 1000 })).items;

  beforeAll(async () => {
    // More than one page of an export.
    for (let at = 0; at < 500; at++) await admin.keys.create({ subject: `reader-${at}`, roles: ['auditor'] });
  });

  test('pages', async () => {
    expect((await cli('journal show --limit 2')).stderr).toMatch(/Add --all, or --cursor \d+/);
    expect(await json('journal show --all')).toEqual({ items: await everything(), next: null });
  });

  test('export writes every entry, and a reader may leave early', async () => {
    await text('journal export --out all.jsonl --checkpoint mark.json');
    const lines = read('all.jsonl').trimEnd().split('\n');
    expect(lines.map((line) => JSON.parse(line))).toEqual(await everything());
    expect(await cli('journal export --task gone --out all.jsonl')).toMatchObject(failure('not_found'));
    expect(read('all.jsonl')).toContain(lines.at(-1));

    const script = '{ "$0" "$1" journal export; echo "exit $?" >&2; } | head -n 1';
    const piped = await run('/bin/sh', ['-c', script, process.execPath, BIN], { cwd });
    expect(piped).toMatchObject({ stdout: `${lines[0]}\n`, stderr: 'exit 0\n' });
  });

  test('verify fails once the end is cut off, and the checkpoint that shows it is kept', async () => {
    writeFileSync(join(cwd, 'mark.json'), await text('journal checkpoint'));
    expect(await text('journal verify --checkpoint mark.json')).toContain('intact');
    const store = new Database(join(cwd, '.palier/palier.db'));
    for (const { name } of store.prepare("select name from sqlite_master where type = 'trigger'").all())
      store.exec(`drop trigger "${name}"`);
    store.exec('delete from journal where position = (select max(position) from journal)');
    store.close();

    const mark = read('mark.json');
    expect(await cli('journal verify --checkpoint mark.json')).toMatchObject(failure('does not verify'));
    expect(await cli('journal export --checkpoint mark.json')).toMatchObject(failure('which is kept'));
    expect(read('mark.json')).toBe(mark);
  });
});
