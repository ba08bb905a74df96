import { NothingHappened } from '../../index.ts';
import { refused, useRig } from '../support/rig.ts';
import { call, createWorld } from '../support/world.ts';

const world = createWorld();
const rig = useRig(world);

const PIN = 'pin-of-the-customer';
const SECRETS = [PIN, 'abc123def456ghi789', 'sk-live0123456789abcdefgh', '4242 4242 4242 4242', 'dbpassword'];
const LEAKY = `pin ${PIN}, Bearer ${SECRETS[1]}, key ${SECRETS[2]}, card ${SECRETS[3]}, at postgres://app:${SECRETS[4]}@db/shop`;
const PRIVATE = 'an-ordinary-private-value';
const TABLES = [
  'tasks',
  'steps',
  'operations',
  'waits',
  'messages',
  'bells',
  'children',
  'awaits',
  'alerts',
  'payloads',
  'journal',
];

const textIn = (value) => {
  if (ArrayBuffer.isView(value)) return Buffer.from(value).toString();
  return typeof value === 'object' && value !== null ? Object.values(value).map(textIn).join(' ') : String(value);
};

describe('a task full of secrets', () => {
  let task;
  beforeAll(async () => {
    const hooks = {
      'look.run': () => ({ note: LEAKY, private: PRIVATE }),
      'note.run': () => Promise.reject(new NothingHappened(PIN, LEAKY)),
      'pay.facts': () => ({ note: LEAKY }),
      'pay.preview': () => LEAKY,
      'pay.run': () => Promise.reject(new Error(LEAKY)),
    };
    const script = [
      call('look', { pin: PIN }),
      call('note'),
      call(LEAKY),
      { ask: LEAKY },
      call('pay', { pin: PIN, ref: `${PRIVATE}/${PIN}` }),
    ];
    let hasFailed = false;
    const decide = ({ steps, messages }) => {
      if (steps.length === 1 && !hasFailed) {
        hasFailed = true;
        throw new Error(LEAKY);
      }
      return script[steps.length + messages.length] ?? { done: LEAKY };
    };
    task = await rig.start(decide, { hooks, objective: `${PRIVATE} ${LEAKY}`, input: { pin: PIN, private: PRIVATE } });
    await task.is('awaiting_reply');
    await rig.starter.tasks.reply(task.id, { message: LEAKY });
    await rig.approve(await task.approval(), { reason: LEAKY });
    const { suspension } = await task.is('suspended');
    await rig.neverLanded(suspension.operationId, { reason: LEAKY });
    await task.workflow.result();
  });

  test('shows none in any answer of the API, or in the log', async () => {
    const { tasks, approvals, operations, alerts } = rig.admin;
    const answers = textIn([
      await task.show(),
      await task.journal(),
      await Promise.all([tasks, approvals, operations, alerts].map((noun) => noun.list())),
    ]);
    expect(answers).toContain(PRIVATE);
    expect(rig.logs.join('')).toContain('[masked]');
    for (const secret of SECRETS) expect(answers + rig.logs.join('')).not.toContain(secret);
  });

  test("holds no input or result in the clear, in the store or in Temporal's history", async () => {
    const rows = textIn(await Promise.all(TABLES.map((table) => rig.db.selectFrom(table).selectAll().execute())));
    const history = await task.workflow.fetchHistory();
    const bytes = textIn(history);
    expect(rows).toContain(task.id);
    expect(bytes).toContain(`"taskId":"${task.id}"`);
    for (const value of [...SECRETS, PRIVATE]) expect(rows + bytes).not.toContain(value);
  });

  test('still gives tools and the agent the real values, but not in the text of errors', () => {
    expect(task.called('pay.run')[0].input.pin).toBe(PIN);
    const { steps } = task.seen.at(-1);
    expect(steps[0].output.note).toBe(LEAKY);
    expect(steps[1].error).toEqual({ code: 'tool_error', message: expect.not.stringContaining(PIN) });
  });
});

test('an approver can reveal a masked field while the approval is open, and that is journaled', async () => {
  const task = await rig.start([call('pay', { pin: '12' })]);
  const approval = await task.approval();
  expect(approval).toMatchObject({ input: { pin: '[masked]' }, masked: ['input.pin'] });
  await refused(rig.starter.approvals.reveal(approval.id, { field: 'pin' }), 'forbidden');
  await refused(rig.approver.approvals.reveal(approval.id, { field: 'amount' }), 'invalid_request');

  expect(await rig.approver.approvals.reveal(approval.id, { field: 'pin' })).toEqual({
    field: 'input.pin',
    value: '12',
  });
  expect(await task.journal('approval.revealed')).toMatchObject([{ actor: 'approver', data: { field: 'input.pin' } }]);
  await rig.approve(approval, { input: { amount: 1 } });
  await refused(rig.approver.approvals.reveal(approval.id, { field: 'pin' }), 'approval_closed');
  await task.ends();
  expect(task.called('pay.run')[0].input).toMatchObject({ pin: '12', amount: 1 });
});

test('an API key is stored only as a keyed digest', async () => {
  const { key } = await rig.person('someone', ['auditor']);
  const stored = textIn([
    await rig.db.selectFrom('apiKeys').selectAll().execute(),
    await rig.admin.keys.list(),
    await rig.admin.journal.show({ type: 'key.created' }),
  ]);
  expect(stored).toContain('someone');
  expect(stored).not.toContain(key.slice(4));
});
