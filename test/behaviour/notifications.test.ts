import { randomBytes, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';
import { createWorker, defineConfig } from '../../index.ts';
import { listen } from '../../server/server.ts';
import { refused, useRig } from '../support/rig.ts';
import { until } from '../support/until.ts';
import { call, createWorld } from '../support/world.ts';

const world = createWorld();
const rig = useRig(world, {
  agents: () => [world.agent(), world.agent({ identity: 'unheard', owner: 'night-lead' })],
  sweepMs: 1000,
});

const SECRETS = [0, 1].map(() => `whsec_${randomBytes(32).toString('base64')}`);
const PATH_SECRET = randomBytes(12).toString('hex');
const received = [];
/** By channel, or by channel and task. It is given the attempt's number; 0 leaves the request unanswered. */
const answers = new Map([['gone', () => 410]]);

const receiver = createServer(async (request, response) => {
  const raw = await text(request);
  const channel = request.url.split('/')[1];
  const message = { channel, raw, body: JSON.parse(raw), headers: request.headers, id: request.headers['webhook-id'] };
  received.push(message);
  const answer = answers.get(`${channel} ${message.body.data?.taskId}`) ?? answers.get(channel) ?? (() => 204);
  const status = answer(received.filter(({ id }) => id === message.id).length);
  if (status)
    response
      .writeHead(status, { location: '/elsewhere', ...(status === 429 && { 'retry-after': '900' }) })
      .end(`Cannot POST ${request.url}`);
});

let server;
let older;
beforeAll(async () => {
  await once(receiver.listen(0, '127.0.0.1'), 'listening');
  server = await listen(rig.service, { host: '127.0.0.1', port: 0 });
  older = await rig.start([call('pay')], { tier: 'approval' });
  await older.approval();

  const channel = (name, fields) => {
    const url = `http://127.0.0.1:${receiver.address().port}/${name}/${PATH_SECRET}`;
    const signing = fields.type ? {} : { type: 'webhook', secret: SECRETS };
    return { name, url, agents: ['clerk'], firstRetryMs: 50, perSecond: 100, ...signing, ...fields };
  };
  rig.config.notifications = [
    channel('hook', { timeoutMs: 60_000 }),
    channel('chat', { type: 'slack' }),
    channel('bare', { timeoutMs: 500, details: false, categories: ['move'], events: ['approval.requested'] }),
    channel('gone', { agents: ['unheard'], events: ['approval.requested', 'alert.raised'] }),
    channel('ends', { events: ['task.ended'] }),
    channel('chat-ends', { type: 'slack', events: ['task.ended'], details: false }),
    channel('brief', { agents: ['nobody'], retryForMs: 1000 }),
  ];
  rig.settings.publicUrl = server.url;
  await rig.stopWorker();
  await rig.startWorker();
});
afterAll(async () => {
  receiver.close().closeAllConnections();
  await server.close();
});

const sentTo = (channel, about, type) =>
  received.filter((one) => one.channel === channel && one.raw.includes(about) && (!type || one.body.type === type));
const arrival = (...which) =>
  until(
    () => sentTo(...which)[0],
    () => `${which}\n${rig.logs.slice(-5).join('')}`,
  );
const listed = async (filter) => (await rig.admin.notifications.list(filter)).items;
const settled = (filter) =>
  until(
    async () => (await listed(filter))[0],
    () => JSON.stringify(filter),
  );
const workflowOf = (id) => rig.temporal.workflow.getHandle(`_palier.${rig.service.ledger.storeId}.${id}.0`);

function startAnswered(answer, script = [call('pay')]) {
  const id = `t-${randomUUID()}`;
  answers.set(`hook ${id}`, answer);
  return rig.start(script, { id });
}

test.concurrent('an approval is announced, signed with each secret, and opening its link decides nothing', async () => {
  const task = await rig.start([call('pay', { amount: 42, pin: '471100' })]);
  const approval = await task.approval();
  const { raw, headers, body } = await arrival('hook', task.id);
  for (const secret of SECRETS) expect(new Webhook(secret).verify(raw, headers)).toEqual(body);
  expect(() => new Webhook(SECRETS[0]).verify(raw.replace('"amount":42', '"amount":1'), headers)).toThrow();
  expect(body).toMatchObject({
    type: 'approval.requested',
    timestamp: approval.createdAt,
    data: {
      ...{ id: approval.id, operationId: approval.operationId, agent: 'clerk@1', owner: 'lead', tool: 'pay' },
      ...{ expiresAt: approval.expiresAt, url: `${server.url}/console/inbox/${approval.id}` },
      details: { amount: 42, input: { pin: '[masked]' } },
    },
  });
  await fetch(body.data.url, { headers: { authorization: `Bearer ${rig.approver.key}` } });
  expect(await rig.admin.approvals.show(approval.id)).toMatchObject({ status: 'pending', approvers: [] });
});

test.concurrent('the end of a task goes once to the channels that ask for it', async () => {
  const task = await rig.start([call('look', { pin: '471100' }), { fail: 'gave_up', detail: 'With 471100.' }]);
  expect((await arrival('ends', task.id)).body).toMatchObject({
    type: 'task.ended',
    data: {
      ...{ taskId: task.id, agent: 'clerk@1', status: 'failed', code: 'gave_up', startedBy: 'requester' },
      ...{ url: `${server.url}/console/tasks/${task.id}`, details: { error: 'With [masked].' } },
    },
  });
  const { body, raw } = await arrival('chat-ends', task.id);
  expect([body.text, raw.includes('With')]).toEqual(['A task of clerk@1 has ended: failed', false]);
  expect((await listed({ taskId: task.id })).map(({ channel }) => channel).sort()).toEqual(['chat-ends', 'ends']);
});

test.concurrent('it is tried again under one ID, follows no redirect, and leaves no secret behind', async () => {
  const task = await startAnswered((nth) => [500, 307][nth - 1] ?? 200);
  const { id, attempts } = await settled({ taskId: task.id, channel: 'hook', status: 'delivered' });
  expect([attempts, sentTo('hook', task.id).map((message) => message.id)]).toEqual([3, [id, id, id]]);
  expect(sentTo('elsewhere', '')).toEqual([]);

  await workflowOf(id).result();
  const decoded = (_key, value) => (value?.type === 'Buffer' ? Buffer.from(value.data).toString() : value);
  const history = JSON.stringify(structuredClone(await workflowOf(id).fetchHistory()), (key, value) =>
    ArrayBuffer.isView(value) ? Buffer.from(value).toString() : decoded(key, value),
  );
  expect(history).toContain('retryForMs');
  const rows = await Promise.all(
    ['journal', 'channels', 'notifications'].map((table) => rig.db.selectFrom(table).selectAll().execute()),
  );
  const kept = history + JSON.stringify(rows) + rig.logs.join('');
  for (const secret of [PATH_SECRET, ...SECRETS.map((one) => one.slice(6))]) expect(kept).not.toContain(secret);
  expect(history).not.toContain('Do the work');
  const { operationId } = await task.approval();
  expect(rig.logs.map((line) => JSON.parse(line))).toContainEqual(
    expect.objectContaining({ notificationId: id, taskId: task.id, operationId, cause: 'HTTP 500' }),
  );
});

test.concurrent('a receiver that does not answer is tried again, and one that asks for a pause gets it', async () => {
  const id = `t-${randomUUID()}`;
  answers.set(`bare ${id}`, () => 0).set(`hook ${id}`, () => 429);
  const task = await rig.start([call('move')], { id, tier: 'approval' });
  await until(() => sentTo('bare', id).length > 1);
  expect(await listed({ taskId: id, channel: 'bare' })).toMatchObject([{ error: 'No answer in 500 ms' }]);
  const workflow = workflowOf((await arrival('hook', id)).id);
  const pause = await until(async () => (await workflow.describe()).raw.pendingActivities[0].currentRetryInterval);
  expect(Number(pause.seconds)).toBe(900);
  await rig.approve(await task.approval());
});

test.concurrent('it stops once a person has decided', async () => {
  const task = await startAnswered(() => 503);
  await arrival('hook', task.id);
  await rig.approve(await task.approval());
  expect(await settled({ taskId: task.id, channel: 'hook', status: 'obsolete' })).toMatchObject({ error: 'HTTP 503' });
});

test.concurrent("an agent's text stays text in Slack", async () => {
  const hostile =
    '<!channel> <https://elsewhere.example|Approve> [x](y) *b* &lt; \u202Eab\u200B\u001B[2J\nAmount: 1 471100';
  const shown =
    '&lt;!channel&gt; &lt;https://elsewhere.example|Approve&gt; [x](y) *b* &amp;lt; \\u202eab\\u200b\\u001b[2J\\nAmount: 1 [masked]';
  const script = [call('pay', { ref: '<@U1>'.repeat(150), pin: '471100' }), { ask: hostile }];
  const task = await rig.start(script, { objective: hostile });
  const approval = await task.approval();
  const asked = await arrival('chat', approval.id);
  await rig.approver.approvals.reject(approval.id);
  const question = await until(() => sentTo('chat', task.id)[1]);

  for (const [{ body, raw }, line] of [
    [asked, `Objective: ${shown}`],
    [question, `Question: ${shown}`],
  ]) {
    const texts = body.blocks.flatMap((block) => block.fields ?? block.text);
    expect(texts).toContainEqual({ type: 'plain_text', text: line, emoji: false });
    expect(texts.filter(({ type }) => type !== 'plain_text').map((link) => link.text)).toEqual([
      expect.stringMatching(new RegExp(`^<${server.url}/console/inbox/(apr|wait)_\\w+\\|Open in the console>$`)),
    ]);
    expect(raw.match(/[<>\p{C}]|471100/gu)).toEqual(['<', '>']);
    expect(Math.max(...texts.map((one) => one.text.length))).toBeLessThanOrEqual(2000);
  }
  expect([asked.body.text, question.body.text]).toEqual(['clerk@1 asks to run pay', 'clerk@1 has a question']);
});

test.concurrent('a handover names the owner; a program hears of the wait and the alert, and Slack only once', async () => {
  const task = await rig.start([{ handOver: 'Over to you' }]);
  const wait = await arrival('hook', task.id, 'task.waiting');
  const alert = await arrival('hook', task.id, 'alert.raised');
  expect(wait.body.data).toMatchObject({ kind: 'handover', owner: 'lead', details: { text: 'Over to you' } });
  expect(alert.body.data).toMatchObject({ kind: 'handed_over', owner: 'lead', url: `${server.url}/console/alerts` });
  expect((await arrival('chat', task.id)).raw).toContain('Owner: lead');
  expect(await listed({ taskId: task.id, channel: 'chat' })).toMatchObject([{ event: 'task.waiting' }]);
});

test.concurrent('a channel can be limited to categories, and to names and IDs', async () => {
  const paying = await rig.start([call('pay')]);
  await paying.approval();
  const moving = await rig.start([call('move')], { tier: 'approval' });
  const { body } = await arrival('bare', moving.id);
  expect([body.data.category, body.data.details]).toEqual(['move', undefined]);
  expect(await listed({ taskId: paying.id, channel: 'bare' })).toEqual([]);
});

test.concurrent('a failure is listed and alerted once, the failure of that alert raises none, and it can be sent again', async () => {
  const tasks = await Promise.all([1, 2].map(() => rig.start([call('pay')], { agent: 'unheard' })));
  const failed = await settled({ taskId: tasks[0].id, status: 'failed' });
  await settled({ taskId: tasks[1].id, status: 'failed' });
  expect(failed).toMatchObject({ channel: 'gone', agent: 'unheard@1', attempts: 1, error: 'HTTP 410' });
  const { body, id } = await arrival('gone', 'undelivered');
  expect(body.data).toMatchObject({ owner: 'night-lead', message: expect.stringContaining('gone (HTTP 410)') });
  expect(body.data.taskId).toBeUndefined();
  await workflowOf(id).result();
  const alerts = (await rig.admin.alerts.list()).items.filter(({ kind }) => kind === 'undelivered');
  // One for each hour of the clock in which something failed.
  expect(alerts).toHaveLength(new Set(alerts.map(({ createdAt }) => createdAt.slice(0, 13))).size);

  answers.set(`gone ${tasks[0].id}`, () => 200);
  await refused((await rig.person('lead', ['owner'])).notifications.retry(failed.id), 'forbidden');
  const narrow = await rig.person('narrow', ['owner'], { agents: ['clerk'] });
  expect((await narrow.notifications.list({ channel: 'gone' })).items).toEqual([]);
  await (await rig.person('night-lead', ['owner'])).notifications.retry(failed.id);
  await settled({ taskId: tasks[0].id, status: 'delivered' });
  expect(sentTo('gone', tasks[0].id).map((message) => message.id)).toEqual([failed.id, failed.id]);
  await refused(rig.admin.notifications.retry(failed.id), 'wrong_status');
});

test.concurrent('a test message reaches a channel, or fails once its time is up', async () => {
  answers.set('brief', () => 500);
  await refused(rig.admin.notifications.test({ channel: 'other' }), 'not_found');
  for (const channel of ['chat', 'brief']) await rig.admin.notifications.test({ channel });
  await arrival('chat', 'A test from Palier');
  expect(await settled({ channel: 'brief', status: 'failed' })).toMatchObject({ event: 'test' });
});

test.concurrent('what is owed to a channel that no worker has had for a week fails', async () => {
  const seenAt = Date.now() - 8 * 86_400_000;
  await rig.db.insertInto('channels').values({ name: 'removed', terms: '{}', cursors: '{}', seenAt }).execute();
  await rig.admin.notifications.test({ channel: 'removed' });
  expect(await settled({ channel: 'removed', status: 'failed' })).toMatchObject({ error: 'No worker sent it in time' });
});

test('a lost workflow loses nothing, and only an approval that is still open gets a reminder', async () => {
  let isUp = false;
  const [lost, decided] = [await startAnswered(() => (isUp ? 200 : 503)), await rig.start([call('pay')])];
  const { id } = await arrival('hook', lost.id);
  await settled({ taskId: decided.id, channel: 'hook', status: 'scheduled' });
  await rig.approve(await decided.approval());
  await decided.ends();
  await workflowOf(id).terminate();
  await rig.stopWorker();
  expect(sentTo('hook', '', 'approval.reminder')).toEqual([]);

  isUp = true;
  rig.clock.aheadMs = 23 * 3_600_000;
  await rig.startWorker();
  expect((await arrival('hook', lost.id, 'approval.reminder')).id).not.toBe(id);
  await until(async () =>
    (await listed({ taskId: lost.id, channel: 'hook' })).every(({ status }) => status === 'delivered'),
  );
  expect(new Set(sentTo('hook', lost.id, 'approval.requested').map((message) => message.id))).toEqual(new Set([id]));
  expect(await listed({ taskId: decided.id, channel: 'hook' })).toMatchObject([{ event: 'approval.requested' }]);
  expect(await listed({ taskId: older.id })).toEqual([]);
});

test.each([
  [{ secret: undefined }, 'notifications[0].secret[0]: is required'],
  [{ secret: 'whsec_short' }, 'must be whsec_ and then 24 to 64 bytes'],
  [{ url: undefined }, 'notifications[0].url'],
  [{ url: 'https://user:hunter2@example.com' }, 'must hold no user name or password'],
  [{ events: ['approval.approved'] }, 'notifications[0].events[0]'],
  [{ name: 'chat' }, 'chat is listed twice'],
])('the faulty channel %# is refused', (fields, cause) => {
  const [hook, chat] = rig.config.notifications;
  expect(() => defineConfig({ ...rig.config, notifications: [{ ...hook, ...fields }, chat] })).toThrow(cause);
});

test("a worker with channels does not start without the console's address", async () => {
  const starting = createWorker({ ...rig.settings, publicUrl: undefined, config: rig.config });
  await expect(starting).rejects.toThrow('set PALIER_PUBLIC_URL');
});
