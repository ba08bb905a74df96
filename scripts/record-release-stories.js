// The work that a release is given, through its public client alone. It ends with tasks in every state of waiting.
import { setTimeout as sleep } from 'node:timers/promises';
import { POLICY } from '../test/compatibility/config.js';

export const ROLES = {
  admin: 'admin',
  owner: 'owner',
  requester: 'starter',
  approver: 'approver',
  'second-approver': 'approver',
  auditor: 'auditor',
  revoked: 'starter',
};

export async function until(check, what = check) {
  for (let tries = 0; tries < 600; tries += 1) {
    const value = await check();
    if (value) return value;
    await sleep(100);
  }
  throw new Error(`It never came to: ${what}`);
}

const call = (name, input = {}) => ({ call: name, input });
/** No two writes share a resource, so that none has to wait for another. */
const on = (name, order, more) => call(name, { ref: `orders/${order}`, ...more });
const delegate = (name, input) => call('delegate', { agent: 'clerk', objective: `Be the ${name}`, name, input });
const ask = { ask: 'Go on?' };

async function giveRights({ admin, owner }) {
  await admin.policy.apply({ source: POLICY });
  const grant = (useCase, category, tier, more) =>
    owner.grants.add({ agent: 'clerk', useCase, category, tier, override: 'For the recording', ...more });
  await grant('live', 'move', 'approval');
  await grant('live', 'move', 'auto', { maxAmount: 100 });
  await grant('live', 'note', 'auto');
  await grant('live', 'pay', 'approval');
  await grant('live', 'refund', 'approval');
  await grant('drafting', 'move', 'draft');
  await owner.grants.revoke((await grant('trial', 'move', 'draft')).id, { reason: 'The trial is over' });

  const revoked = (await admin.keys.list()).items.find(({ subject }) => subject === 'revoked');
  await admin.keys.revoke(revoked.id, { reason: 'No longer needed' });
  const samples = [
    { key: 'log-1', tool: 'move', verdict: 'correct' },
    { key: 'log-2', tool: 'move', verdict: 'wrong', errorKind: 'wrong_target' },
  ];
  await owner.evidence.record({ agent: 'clerk@1', useCase: 'trial', samples });
}

/** Each story is given the ID of its task or plan. `hold` keeps a task's agent from deciding while some work runs. */
function stories({ admin, owner, requester, approver }, hold) {
  const task = (id, input, more) => ({ id, agent: 'clerk', objective: 'Be recorded', useCase: 'live', input, ...more });
  const start = (id, input, more) => requester.tasks.start(task(id, input, more));
  const is = (id, status) =>
    until(
      async () => (await admin.tasks.list()).items.some((each) => each.id === id && each.status === status),
      `${id} being ${status}`,
    );
  const runTo = async (status, id, input, more) => {
    await start(id, input, more);
    await is(id, status);
  };
  const approve = async (taskId) => {
    const [{ id, digest }] = (await admin.approvals.list({ taskId })).items;
    await approver.approvals.approve(id, { digest });
  };

  return {
    completed: (id) =>
      runTo('completed', id, [on('look', 'completed'), on('move', 'completed'), on('note', 'completed-note')]),
    failed: (id) => runTo('failed', id, [on('move', 'failed'), { fail: 'out_of_stock', detail: 'None is left.' }]),
    async cancelled(id) {
      await runTo('awaiting_reply', id, [on('move', 'cancelled'), ask]);
      await requester.tasks.cancel(id, { reason: 'No longer wanted' });
      await is(id, 'cancelled');
    },
    shadowed: (id) => runTo('shadowed', id, [on('move', 'shadowed')], { useCase: 'trial' }),
    approval: (id) => runTo('awaiting_approval', id, [on('pay', 'approval', { pin: 'pin-of-the-payment' })]),
    async 'two-votes'(id) {
      await runTo('awaiting_approval', id, [on('refund', 'two-votes')]);
      await approve(id);
    },
    async unknown(id) {
      await runTo('awaiting_approval', id, [on('pay', 'unknown', { losesAnswer: true }), on('move', 'after-unknown')]);
      await approve(id);
      await is(id, 'suspended');
    },
    async team(id) {
      const child = [
        delegate('grandchild', [ask, on('move', 'grandchild')]),
        call('wait_for_tasks'),
        on('move', 'child'),
      ];
      await runTo('blocked', id, [delegate('child', child), call('wait_for_tasks'), on('move', 'team')]);
      await is(`${id}/child`, 'blocked');
      await is(`${id}/child/grandchild`, 'awaiting_reply');
    },
    async plan(id) {
      const second = task('second', [on('move', 'plan-second')], { after: ['first'] });
      await requester.plans.run({ id, tasks: [task('first', [ask]), second] });
      await is(`${id}/first`, 'awaiting_reply');
      await is(`${id}/second`, 'blocked');
    },
    async suspended(id) {
      await hold(id, async () => {
        await start(id, [on('move', 'suspended')]);
        await owner.tasks.suspend(id, { reason: 'Wait for the audit' });
      });
      await is(id, 'suspended');
    },
    'handed-over': (id) => runTo('handed_over', id, [{ handOver: 'This needs a person.' }, on('move', 'handed-over')]),
    'to-cancel': (id) => runTo('awaiting_reply', id, [on('move', 'to-cancel'), ask]),
    'kept-draft': (id) => runTo('shadowed', id, [on('move', 'kept-draft')], { useCase: 'drafting' }),
    async 'applied-draft'(id) {
      await runTo('shadowed', id, [on('move', 'applied-draft')], { useCase: 'drafting' });
      const [review] = (await admin.reviews.list({ taskId: id })).items;
      const { appliedAs } = await approver.reviews.submit(review.id, { verdict: 'correct', apply: true });
      await is(appliedAs, 'completed');
    },
    async mail(id) {
      const send = (message) => call('send_message', { to: 'recipient', message });
      const recipient = task('recipient', [call('wait_for_message'), ask]);
      await hold(`${id}/sender`, async () => {
        await requester.plans.run({ id, tasks: [recipient, task('sender', [send('First'), ask, send('Second')])] });
        await is(`${id}/recipient`, 'blocked');
      });
      await is(`${id}/recipient`, 'awaiting_reply');
      await is(`${id}/sender`, 'awaiting_reply');
      await requester.tasks.reply(`${id}/sender`, { message: 'Go on' });
      await is(`${id}/sender`, 'blocked');
    },
  };
}

export async function playStories(clients, prefix, hold) {
  await giveRights(clients);
  for (const [name, story] of Object.entries(stories(clients, hold))) await story(prefix + name);
}

/** Every list, and each item of it that can be shown by itself. */
export async function readAnswers(admin, prefix) {
  const answers = [];
  const read = async (method, ...args) => {
    const [noun, verb] = method.split('.');
    const answer = await admin[noun][verb](...args);
    if (answer.next) throw new Error(`${method} has more than a page.`);
    answers.push({ call: method, args, answer });
    return answer;
  };
  for (const noun of ['tasks', 'approvals', 'operations', 'reviews', 'inbox'])
    for (const { id } of (await read(`${noun}.list`)).items) await read(`${noun}.show`, id);
  for (const noun of ['agents', 'grants', 'keys', 'messages', 'drafts', 'alerts', 'caps']) await read(`${noun}.list`);
  for (const team of ['team', 'plan']) {
    await read('tasks.tree', prefix + team);
    await read('teams.show', prefix + team);
  }
  await read('agents.evidence', 'clerk');
  await read('agents.certification', 'clerk');
  await read('evidence.list', { agent: 'clerk' });
  await read('evidence.curve', { agent: 'clerk', useCase: 'trial', category: 'move' });
  await read('policy.show');
  await read('journal.show', { limit: 1000 });
  await read('journal.verify');
  return answers;
}
