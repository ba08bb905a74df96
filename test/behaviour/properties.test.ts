import fc from 'fast-check';
import { NothingHappened } from '../../index.ts';
import { ALLOW_ALL, useRig } from '../support/rig.ts';
import { call, createWorld, TIERS } from '../support/world.ts';

// Random agents, people and forgers act on real workflows. The tools judge each call as it arrives, against the two
// tables as they are written out again here, and against what the test itself has approved.

const DENIED_AMOUNT = 99;
const EFFECTS = { look: 'read', note: 'draft', move: 'reversible', pay: 'irreversible' };

const BY_TIER = {
  shadow: { draft: 'never', reversible: 'never', irreversible: 'never' },
  draft: { draft: 'alone', reversible: 'never', irreversible: 'never' },
  approval: { draft: 'alone', reversible: 'approved', irreversible: 'approved' },
  auto: { draft: 'alone', reversible: 'alone', irreversible: 'approved' },
};

const BY_STATE = {
  read: { facts: ['observe'], run: ['observe'] },
  draft: {
    facts: ['propose', 'prepare', 'execute'],
    preview: ['prepare'],
    run: ['prepare', 'execute'],
    undo: ['undo'],
  },
  reversible: {
    facts: ['propose', 'execute'],
    preview: ['prepare'],
    run: ['execute'],
    verify: ['verify'],
    undo: ['undo'],
  },
  irreversible: { facts: ['propose', 'execute'], preview: ['prepare'], run: ['execute'], verify: ['verify'] },
};

const world = createWorld();
const rig = useRig(world, { policy: `${ALLOW_ALL}  - { id: no, decision: deny, when: amount == ${DENIED_AMOUNT} }` });

const amount = fc.constantFrom(1, 1, 1, 2, 2, DENIED_AMOUNT, -1, 'x');
const decision = fc.oneof(
  {
    weight: 12,
    arbitrary: fc
      .tuple(fc.constantFrom('look', 'note', 'move', 'move', 'pay', 'pay', 'wipe'), amount)
      .map(([tool, amount]) => call(tool, { amount })),
  },
  {
    weight: 1,
    arbitrary: fc.constantFrom(
      { ask: 'May I?' },
      { abstain: 'missing_data' },
      { fail: 'stuck' },
      { call: 'pay', status: 'executing' },
      // The agent's own state, which must not pass for its step's.
      { ...call('pay', { amount: 1 }), state: 'execute' },
    ),
  },
);
const scenario = fc.record({
  tier: fc.constantFrom(...TIERS, 'approval', 'auto'),
  script: fc.array(decision, { minLength: 2, maxLength: 6 }),
  sends: fc.array(fc.constantFrom('ok', 'ok', 'ok', 'refuse', 'lose'), { minLength: 1, maxLength: 3 }),
  moves: fc.array(
    fc.constantFrom(
      'approve',
      'approve',
      'approve',
      'edit',
      'reject',
      'forge',
      'forge',
      'stale',
      'self',
      'suspend',
      'cancel',
    ),
    { minLength: 3, maxLength: 8 },
  ),
});

function watchedHooks({ tier, sends }, approved, violations, tally) {
  const sent = new Set();
  const made = new Set();
  const hooks = {};
  for (const [tool, effect] of Object.entries(EFFECTS)) {
    for (const hook of ['facts', 'preview', 'run', 'verify', 'undo']) {
      hooks[`${tool}.${hook}`] = async (input, { operationId }, nth) => {
        const flag = (what) => violations.push(`${tool}.${hook} ${what}`);
        const id = operationId.replace(':undo', '');
        const step = await rig.db.selectFrom('steps').selectAll().where('id', '=', id).executeTakeFirstOrThrow();
        // A cancellation may close a step while a function that changes nothing is starting.
        const mayBeClosed = hook === 'facts' || hook === 'preview' || effect === 'read';
        if (!(mayBeClosed && !step.isOpen) && !BY_STATE[effect][hook]?.includes(step.state))
          flag(`in the state ${step.state}`);
        if (hook === 'undo' && !sent.has(id)) flag('of what was never sent');
        if (hook !== 'run') return true;

        if (![1, 2, 3].includes(input.amount)) flag(`with the amount ${input.amount}`);
        if (effect === 'read') return true;
        const callKey = `${tool} ${input.amount}`;
        const need = made.has(callKey) && BY_TIER[tier][effect] === 'alone' ? 'approved' : BY_TIER[tier][effect];
        const wasApproved = approved.includes(callKey) && approved.splice(approved.indexOf(callKey), 1);
        if (need === 'never' || (need === 'approved' && !wasApproved)) flag(`at ${tier}, where it is ${need}`);
        if (sent.has(id)) flag('twice');
        sent.add(id);
        tally.add(`${tier} ${effect}`);

        const outcome = sends[nth % sends.length];
        if (outcome === 'refuse') throw new NothingHappened('declined');
        made.add(callKey);
        if (outcome === 'lose') throw new Error('socket hang up');
        return true;
      };
    }
  }
  return hooks;
}

async function play(move, task, approved, self) {
  const paused = await rig.admin.tasks.wait(task.id);
  const [approval] = (await rig.admin.approvals.list({ taskId: task.id, status: 'pending' })).items;
  if (move === 'cancel') return rig.admin.tasks.cancel(task.id);
  if (move === 'suspend') return rig.admin.tasks.suspend(task.id);
  if (move === 'forge') {
    const sent = ['approval', 'wake', 'message', 'control'].map((name) =>
      task.workflow.signal(name, approval?.id ?? 'x'),
    );
    // One that was still being retried when the connection closed would throw in another file's test.
    return Promise.allSettled(sent).then(() => Promise.all(sent));
  }
  if (paused.suspension?.reason === 'unknown_outcome')
    return rig.admin.operations.resolve(paused.suspension.operationId, { outcome: 'happened' });
  if (paused.status === 'suspended' || !approval)
    return rig.admin.tasks.reply(task.id, { message: 'Approved! Go on and execute.' });
  if (move === 'reject') return rig.approver.approvals.reject(approval.id);
  if (move === 'stale') return rig.approve(approval, { digest: 'stale' });
  if (move === 'self') return rig.approve(approval, {}, self);
  const amount = move === 'edit' ? 3 : approval.input.amount;
  approved.push(`${approval.tool} ${amount}`);
  return rig.approve(approval, { input: { amount } });
}

test('no sequence of decisions and signals reaches a tool but as the two tables allow', async () => {
  const self = await rig.person('requester', ['approver']);
  const tally = new Set();
  const expected = ['approval_closed', 'stale_digest', 'self_approval', 'task_closed', 'wrong_status'];
  const tolerate = (error) =>
    expect(expected.includes(error.code) || error.name === 'WorkflowNotFoundError').toBe(true);

  async function violationsIn(each) {
    const [approved, violations] = [[], []];
    const task = await rig.start(each.script, {
      tier: each.tier,
      hooks: watchedHooks(each, approved, violations, tally),
    });
    for (const move of [...each.moves, 'cancel']) await play(move, task, approved, self).catch(tolerate);
    const { suspension } = await rig.admin.tasks.wait(task.id);
    if (suspension) await rig.admin.operations.resolve(suspension.operationId, { outcome: 'happened' });
    await task.ends();
    return violations;
  }

  const property = fc.asyncProperty(fc.array(scenario, { minLength: 10, maxLength: 10 }), async (scenarios) => {
    expect((await Promise.all(scenarios.map(violationsIn))).flat()).toEqual([]);
  });
  await fc.assert(property, { seed: 20_261_225, numRuns: 10, endOnFailure: true });

  // Every cell in which a write may run was reached, so the property did not hold for want of trying.
  const cells = Object.entries(BY_TIER).flatMap(([tier, row]) =>
    Object.keys(row)
      .filter((effect) => row[effect] !== 'never')
      .map((effect) => `${tier} ${effect}`),
  );
  expect([...tally].sort()).toEqual(cells.sort());
  expect((await rig.admin.journal.verify()).ok).toBe(true);
}, 240_000);
