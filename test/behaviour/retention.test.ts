import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { findPostgres } from '../../devtools/stack/postgres.ts';
import { createClient } from '../../index.ts';
import { upkeep } from '../../worker/upkeep.ts';
import { freshDatabase } from '../support/databases.ts';
import { ALLOW_ALL, refused, statuses, useRig } from '../support/rig.ts';
import { call, createWorld } from '../support/world.ts';

const world = createWorld();
const rig = useRig(world);
const valuesOf = async ({ id }) =>
  (await rig.db.selectFrom('payloads').select('ref').where('taskId', '=', id).execute()).length;

test("old tasks' values are pruned unless something still needs them, and the journal verifies", async () => {
  await rig.usePolicy(`${ALLOW_ALL}retention: { values: 1h }`);
  const old = await rig.start([call('look'), call('move')]);
  const failed = await rig.start([{ fail: 'gave_up', detail: 'A private matter' }]);
  const awaited = await rig.start([call('look')]);
  const open = await rig.start([{ ask: 'Go on?' }], { after: [awaited.id] });
  const unreviewed = await rig.start([call('move')], { tier: 'shadow' });
  const { steps } = await old.ends();
  await Promise.all([failed.ends(), open.is('awaiting_reply'), unreviewed.ends()]);
  const checkpoint = await rig.admin.journal.checkpoint();
  await upkeep(rig.service);
  expect(await valuesOf(old)).toBeGreaterThan(0);

  rig.clock.aheadMs = 2 * 3_600_000;
  await upkeep(rig.service);
  rig.clock.aheadMs = 0;
  const left = await Promise.all([old, awaited, open, unreviewed].map(valuesOf));
  expect(left.map((count) => count > 0)).toEqual([false, true, true, true]);
  const pruned = await old.show();
  expect([pruned.status, statuses(pruned), pruned.objective, pruned.steps[0].input]).toEqual([
    'completed',
    ['read', 'verified'],
    '',
    null,
  ]);
  expect([typeof pruned.prunedAt, (await open.show()).prunedAt]).toEqual(['string', undefined]);
  expect((await failed.show()).error).toEqual({
    code: 'gave_up',
    message: 'Its message was pruned.',
    retryable: false,
  });
  expect((await old.journal()).at(-1).type).toBe('task.pruned');
  expect(await rig.admin.journal.verifyAgainst({ checkpoint })).toMatchObject({ ok: true });
  await refused(rig.admin.operations.undo(steps[1].operationId), 'pruned');
  await refused(rig.start([], { after: [old.id] }), 'pruned');
  expect(await rig.admin.policy.diff({ source: ALLOW_ALL })).toMatchObject({ judged: 2, skipped: 2 });
});

test('a task that cannot be pruned is named in the log, and holds up no other', async () => {
  await rig.usePolicy(`${ALLOW_ALL}retention: { values: 1h }`);
  const damaged = await rig.start([call('look')]);
  await damaged.ends();
  const sound = await rig.start([call('look')]);
  await sound.ends();
  const setParent = (parentId) => rig.db.updateTable('tasks').set({ parentId }).where('id', '=', damaged.id).execute();
  await setParent(sound.id);
  rig.clock.aheadMs = 2 * 3_600_000;
  await upkeep(rig.service);
  rig.clock.aheadMs = 0;
  await setParent(null);
  expect([(await valuesOf(damaged)) > 0, await valuesOf(sound)]).toEqual([true, 0]);
  expect(rig.logs.map((line) => JSON.parse(line))).toContainEqual(
    expect.objectContaining({ taskId: damaged.id, msg: 'A task could not be pruned' }),
  );
});

async function backUp(from, to) {
  if (from.startsWith('sqlite:')) {
    const source = new Database(from.slice('sqlite:'.length), { readonly: true });
    await source.backup(to.url.slice('sqlite:'.length));
    return source.close();
  }
  const [bin, dump] = [await findPostgres(), join(to.dir, 'palier.dump')];
  execFileSync(join(bin, 'pg_dump'), ['--format=custom', '--file', dump, from]);
  execFileSync(join(bin, 'pg_restore'), ['--no-owner', '--dbname', to.url, dump]);
}

test('a backup of a live store restores with its open approval, and a later checkpoint shows what it lacks', async () => {
  const task = await rig.start([call('pay')]);
  const approval = await task.approval();
  const before = await rig.admin.journal.checkpoint();
  const copy = await freshDatabase();
  await backUp(rig.settings.databaseUrl, copy);
  await (await rig.start([call('look')])).ends();
  const after = await rig.admin.journal.checkpoint();

  await rig.stopWorker();
  const settings = { ...rig.settings, databaseUrl: copy.url };
  const restored = await createClient({ ...settings, subject: 'approver' });
  await rig.startWorker(rig.config, settings);
  try {
    const checks = await Promise.all(
      [before, after].map((checkpoint) => restored.journal.verifyAgainst({ checkpoint })),
    );
    expect(checks.map(({ ok }) => ok)).toEqual([true, false]);
    await restored.approvals.approve(approval.id, { digest: approval.digest });
    expect(statuses(await restored.tasks.wait(task.id, { until: 'ended' }))).toEqual(['verified']);
    expect([task.called('pay.run').length, (await restored.journal.verify()).ok]).toEqual([1, true]);
  } finally {
    await rig.stopWorker();
    await restored.close();
    copy.remove();
  }
});
