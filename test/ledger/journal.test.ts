import { useLedger } from '../support/ledger-rig.ts';
import { call, createWorld } from '../support/world.ts';

const world = createWorld();
const rig = useLedger(world);

let task;
let checkpoint;
beforeAll(async () => {
  task = await rig.start([call('look', { ref: 'orders/7' }), call('pay', { ref: 'orders/7' })], {
    objective: 'Refund order 7',
  });
  await rig.approve(await task.approval());
  await task.workflow.result();
  checkpoint = await rig.admin.journal.checkpoint();
});

test('the journal links objective, sources, call, policy decision, version, approver and result', async () => {
  const entries = await task.journal();
  const { digest } = await rig.admin.policy.show();
  const { operationId } = (await task.show()).steps[1];
  expect(entries).toMatchObject([
    { type: 'task.started', actor: 'requester', values: { objective: 'Refund order 7' } },
    { type: 'step.proposed', actor: 'clerk@1', data: { step: 0, tool: 'look' } },
    { type: 'step.judged', data: { decision: 'allow', rules: ['all'], policy: digest } },
    { type: 'step.read', values: { output: { id: 'made' } } },
    { type: 'step.proposed', data: { operationId, state: 'propose' }, values: { input: { ref: 'orders/7' } } },
    {
      type: 'step.judged',
      data: { sources: [0], agent: 'clerk@1', tier: 'auto', policy: digest },
      values: { facts: { status: 'open' } },
    },
    { type: 'step.previewed', data: { state: 'prepare' } },
    { type: 'approval.requested', data: { state: 'confirm' } },
    { type: 'approval.voted', actor: 'approver' },
    { type: 'step.confirmed', data: { state: 'execute' } },
    { type: 'attempt.claimed', data: { attempt: 1, approvers: ['approver'], policy: digest } },
    { type: 'step.executed', data: { state: 'verify' }, values: { output: { id: 'made' } } },
    { type: 'step.verified' },
    { type: 'task.ending' },
    { type: 'task.completed' },
  ]);
  expect(entries.slice(1).map(({ previous }) => previous)).toEqual(entries.slice(0, -1).map(({ hash }) => hash));
});

test('paging gives every entry once', async () => {
  const positions = [];
  for (let cursor; cursor !== null; ) {
    const { items, next } = await rig.admin.journal.show({ limit: 7, cursor });
    positions.push(...items.map(({ position }) => position));
    cursor = next;
  }
  expect(new Set(positions).size).toBe(positions.length);
  expect(positions).toHaveLength((await rig.admin.journal.verify()).entries);
});

describe('verification', () => {
  const entry = (seq) => (where) => where.and({ chain: `task:${task.id}`, seq });
  const row = (seq) => rig.db.selectFrom('journal').selectAll().where(entry(seq)).executeTakeFirstOrThrow();
  const problems = async (against) => {
    const report = await (against
      ? rig.admin.journal.verifyAgainst({ checkpoint: against })
      : rig.admin.journal.verify());
    expect(report.ok).toBe(report.problems.length === 0);
    return report.problems.map(({ problem }) => problem).join(' ');
  };

  let saved;
  beforeEach(async () => {
    saved = await Promise.all(
      ['journal', 'chains'].map(async (table) => [table, await rig.db.selectFrom(table).selectAll().execute()]),
    );
  });
  afterEach(async () => {
    for (const [table, rows] of saved) {
      await rig.db.deleteFrom(table).execute();
      await rig.db.insertInto(table).values(rows).execute();
    }
    expect(await problems(checkpoint)).toBe('');
  });

  test.each([
    { actor: 'someone' },
    { type: 'approval.rejected' },
    { data: '{}' },
    { digests: '{"a":"b"}' },
    { at: 1 },
    { taskId: 'other' },
  ])('finds an entry edited to %j', async (edit) => {
    await rig.db.updateTable('journal').set(edit).where(entry(9)).execute();
    expect((await rig.admin.journal.verify()).problems).toEqual([
      { chain: `task:${task.id}`, seq: 9, problem: 'The entry was edited.' },
    ]);
  });

  test.each([1, 9, 15])('finds entry %i removed', async (seq) => {
    await rig.db.deleteFrom('journal').where(entry(seq)).execute();
    expect(await problems()).toContain('removed');
  });

  test('finds two entries reordered', async () => {
    const [first, second] = [await row(8), await row(9)];
    await rig.db.deleteFrom('journal').where('position', 'in', [first.position, second.position]).execute();
    await rig.db
      .insertInto('journal')
      .values([
        { ...first, position: second.position },
        { ...second, position: first.position },
      ])
      .execute();
    expect(await problems()).toContain('out of order');
  });

  test("finds a task's whole chain removed", async () => {
    await rig.db.deleteFrom('journal').where('taskId', '=', task.id).execute();
    await rig.db.deleteFrom('chains').where('name', '=', `task:${task.id}`).execute();
    expect(await problems()).toContain('chain was removed');
  });

  test('finds an end that was cut off with its traces only against a checkpoint', async () => {
    const { seq, hash } = await row(14);
    await rig.db.deleteFrom('journal').where(entry(15)).execute();
    await rig.db.updateTable('chains').set({ seq, hash }).where('name', '=', `task:${task.id}`).execute();
    expect(await problems()).toBe('');
    expect(await problems(checkpoint)).toContain(`${checkpoint.entries - 1} of the ${checkpoint.entries}`);
    expect(await problems({ ...checkpoint, entries: checkpoint.entries - 1 })).toContain('checkpoint was altered');
  });
});

test('checkpoints and verification are right while tasks are writing', async () => {
  const busy = await Promise.all(
    Array.from({ length: 6 }, () => rig.start([call('move'), call('look'), call('note')])),
  );
  const checkpoints = [];
  for (let round = 0; round < 8; round += 1) {
    checkpoints.push(await rig.admin.journal.checkpoint());
    expect((await rig.admin.journal.verify()).problems).toEqual([]);
  }
  for (const each of busy) await each.ends();
  for (const checkpoint of checkpoints)
    expect((await rig.admin.journal.verifyAgainst({ checkpoint })).problems).toEqual([]);
});
