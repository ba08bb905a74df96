import { sweep } from '../../worker/sweep.ts';
import { upkeep } from '../../worker/upkeep.ts';
import { useLedger } from '../support/ledger-rig.ts';
import { ALLOW_ALL, refused, statuses } from '../support/rig.ts';
import { alertsOf, allTeamTools, delegate, startTeam, waitForTasks } from '../support/teams.ts';
import { until } from '../support/until.ts';
import { call, createWorld } from '../support/world.ts';

const world = createWorld();
const tools = [...world.usualTools(), world.tool('looked', 'reversible', { lookup: true }), ...allTeamTools(['clerk'])];
const rig = useLedger(world, { agents: () => [world.agent({ tools })] });

const HARMS = {
  removed: (ref) => rig.db.deleteFrom('payloads').where('ref', '=', ref).execute(),
  altered: (ref) =>
    rig.db
      .updateTable('payloads')
      .set({ sealed: Buffer.alloc(64) })
      .where('ref', '=', ref)
      .execute(),
};

/** Damages a value behind a task's last entry of a type, where no process remembers it. Gives a way to restore it. */
async function damage(task, type, name, how = 'removed') {
  const entry = (await task.journal(type)).at(-1);
  const row = await rig.db.selectFrom('payloads').selectAll().where('ref', '=', entry.digests[name]).executeTakeFirst();
  await rig.stopWorker();
  await HARMS[how](row.ref);
  rig.service.ledger.payloads.clear();
  await rig.startWorker();
  const restore = () => HARMS.removed(row.ref).then(() => rig.db.insertInto('payloads').values(row).execute());
  return { entry, restore };
}

const problemsOf = async (task) =>
  (await rig.admin.journal.verify()).problems.filter(({ chain }) => chain === `task:${task.id}`);

describe('the journal', () => {
  test.each(Object.keys(HARMS))('names the entry whose value was %s, and still shows every page', async (how) => {
    const task = await rig.start([call('look')]);
    await task.ends();
    const { entry, restore } = await damage(task, 'step.read', 'output', how);
    const problem = `The value "output" of this step.read entry was ${how}.`;
    expect(await problemsOf(task)).toEqual([{ chain: entry.chain, seq: entry.seq, problem }]);
    expect((await rig.admin.journal.show({ type: 'step.read' })).items.at(-1).values).toEqual({ output: '[damaged]' });
    expect((await task.show()).steps[0]).toMatchObject({ input: { ref: 'orders/1' }, output: '[damaged]' });
    await restore();
    expect((await rig.admin.journal.verify()).ok).toBe(true);
  });

  test("tells pruning from loss by its own entry, and not by the task's row", async () => {
    await rig.usePolicy(`${ALLOW_ALL}retention: { values: 1h }`);
    const pruned = await rig.start([call('look')]);
    await pruned.ends();
    rig.clock.aheadMs += 2 * 3_600_000;
    await upkeep(rig.service);
    expect(await rig.admin.journal.verify()).toMatchObject({ ok: true, prunedValues: expect.any(Number) });
    expect((await rig.admin.journal.verify()).prunedValues).toBeGreaterThan(0);
    expect((await pruned.journal('step.read'))[0].values).toEqual({});

    const forged = await rig.start([call('look')]);
    await forged.ends();
    await damage(forged, 'step.read', 'output');
    await rig.db.updateTable('tasks').set({ prunedAt: rig.now() }).where('id', '=', forged.id).execute();
    expect(await problemsOf(forged)).toMatchObject([{ problem: expect.stringContaining('removed') }]);
  });

  test.each([{ data: '{not json' }, { digests: 'null' }, { at: 9e15 }])(
    'shows its pages past a row with %j',
    async (edit) => {
      const task = await rig.start([]);
      await task.ends();
      const { length } = await task.journal();
      await rig.db.updateTable('journal').set(edit).where('taskId', '=', task.id).where('seq', '=', 1).execute();
      expect(await task.journal()).toHaveLength(length);
      expect(await problemsOf(task)).toMatchObject([{ seq: 1, problem: 'The entry was edited.' }]);
    },
  );
});

describe('a task with a damaged value', () => {
  const asking = async (...before) => {
    const task = await rig.start([...before, { ask: 'Go on?' }]);
    await task.is('awaiting_reply');
    return task;
  };

  test('is set aside with an alert, and goes on once that is restored', async () => {
    const task = await asking();
    const { restore } = await damage(task, 'task.started', 'objective');
    await rig.starter.tasks.reply(task.id, { message: 'Yes' });
    expect((await task.is('suspended')).suspension).toMatchObject({
      reason: 'damaged',
      detail: expect.stringContaining('backup'),
    });
    expect(await alertsOf(rig, task)).toEqual(['damaged']);
    await restore();
    await rig.admin.tasks.resume(task.id);
    expect((await task.ends()).status).toBe('completed');
  });

  test('can be cancelled when its very next move needs that value', async () => {
    const { lead, a } = await startTeam(world, rig, {
      lead: [delegate('a'), call('wait_for_message'), waitForTasks],
      a: [{ ask: 'Go on?' }],
    });
    await lead.reaches(({ stepCount, status }) => stepCount === 2 && status === 'blocked');
    await damage(lead, 'step.judged', 'input');
    await rig.starter.tasks.cancel(lead.id);
    expect([(await lead.ends()).status, (await a.ends()).status, await alertsOf(rig, lead)]).toEqual([
      'cancelled',
      'cancelled',
      ['damaged'],
    ]);
  });

  test('does not stop a sibling whose rules only count steps', async () => {
    await rig.usePolicy(`${ALLOW_ALL}  - { id: many, decision: deny, when: task.actions > 50 }`);
    const look = ({ messages }) => (messages.length > 0 ? call('look') : { ask: 'Go on?' });
    const { a, b } = await startTeam(world, rig, {
      lead: [delegate('a'), waitForTasks, delegate('b'), waitForTasks],
      a: [call('look')],
      b: [look],
    });
    await b.is('awaiting_reply');
    await damage(a, 'step.read', 'output');
    await rig.starter.tasks.reply(b.id, { message: 'Yes' });
    expect(statuses(await b.ends())).toEqual(['read']);
  });

  test('is handed over in time, even if the value is what it asked', async () => {
    const task = await asking();
    await damage(task, 'task.asked', 'question');
    rig.clock.aheadMs += 86_400_000;
    expect((await task.is('handed_over')).handover.summary).toContain('[damaged]');
  });

  test('undoes what it can, and alerts on what it cannot', async () => {
    const task = await asking(call('move', { amount: 1 }), call('move', { amount: 2 }));
    await damage(task, 'attempt.claimed', 'input');
    await rig.starter.tasks.cancel(task.id);
    expect(statuses(await task.ends())).toEqual(['compensated', 'compensation_failed']);
    expect((await alertsOf(rig, task)).sort()).toEqual(['damaged', 'undo_failed']);
  });

  test('leaves an unknown outcome to a person, and then ends', async () => {
    const task = await rig.start([call('looked')], {
      hooks: { 'looked.run': () => Promise.reject(new Error('reset')) },
    });
    const { suspension } = await task.is('suspended');
    await damage(task, 'attempt.claimed', 'input');
    await rig.starter.tasks.cancel(task.id);
    await until(async () => (await alertsOf(rig, task)).includes('damaged'));
    await rig.neverLanded(suspension.operationId);
    expect((await task.ends()).status).toBe('cancelled');
  });

  test('cannot have a call approved that nobody can be shown', async () => {
    const task = await rig.start([call('pay')]);
    const { id } = await task.approval();
    await damage(task, 'step.judged', 'facts', 'altered');
    const approval = await rig.admin.approvals.show(id);
    expect(approval.facts).toBe('[damaged]');
    await refused(rig.approve(approval), 'store_mismatch');
    expect((await rig.approver.approvals.reject(id)).status).toBe('rejected');
  });

  test('shows nothing if the value is its list of secrets, and can be cancelled', async () => {
    const task = await asking(call('look', { pin: 'open-sesame', ref: 'open-sesame' }));
    await rig.db
      .updateTable('tasks')
      .set({ secrets: Buffer.alloc(64) })
      .where('id', '=', task.id)
      .execute();
    expect(JSON.stringify([await task.show(), await task.journal()])).not.toContain('open-sesame');
    await rig.starter.tasks.cancel(task.id, { reason: 'Broken' });
    expect(await task.ends()).toMatchObject({
      status: 'cancelled',
      error: { code: 'cancelled', message: '[damaged]' },
    });
  });
});

test('tasks whose every transaction fails do not keep the sweep from the others', async () => {
  const tasks = await Promise.all(Array.from({ length: 31 }, () => rig.start([{ ask: 'Go on?' }])));
  await Promise.all(tasks.map((task) => task.is('awaiting_reply')));
  await rig.stopWorker();
  const [sound, ...broken] = tasks;
  const ids = broken.map(({ id }) => id);
  await rig.db.updateTable('tasks').set({ fingerprint: 'unknown', sweptAt: 0 }).where('id', 'in', ids).execute();
  await rig.db.updateTable('tasks').set({ sweptAt: 1 }).where('id', '=', sound.id).execute();
  for (let turn = 0; turn < 2; turn += 1) await sweep(rig.service, 30_000);
  const { sweptAt } = await rig.db.selectFrom('tasks').select('sweptAt').where('id', '=', sound.id).executeTakeFirst();
  expect(sweptAt).toBe(rig.now());
});
