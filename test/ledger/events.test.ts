import { once } from 'node:events';
import { createServer, request as httpRequest } from 'node:http';
import { createClient } from '../../index.ts';
import { beginExport, exportSpans } from '../../ledger/traces/export.ts';
import { listen } from '../../server/server.ts';
import { openService } from '../../service/service.ts';
import { useLedger } from '../support/ledger-rig.ts';
import { refused } from '../support/rig.ts';
import { until } from '../support/until.ts';
import { call, createWorld } from '../support/world.ts';

const world = createWorld();
const rig = useLedger(world);

const open = [];
async function startServer() {
  const service = await openService(rig.settings);
  const server = await listen(service, { host: '127.0.0.1', port: 0 });
  let closing;
  const close = () => (closing ??= server.close().then(() => service.close()));
  open.push(close);
  return { url: server.url, close };
}
afterEach(() => Promise.all(open.splice(0).map((close) => close())));

function collect(events) {
  const seen = [];
  const done = (async () => {
    for await (const event of events) seen.push(event);
    return seen;
  })();
  done.catch(() => {});
  return {
    seen,
    done,
    reaches: (type, count = 1) => until(() => seen.filter((event) => event.type === type).length >= count),
  };
}

const get = ({ url }, task, headers = {}, by = rig.starter) =>
  fetch(`${url}/v1/tasks/${task.id}/events`, { headers: { authorization: `Bearer ${by.key}`, ...headers } });

test('a starter is told what the task shows, masked, and nothing that only the journal holds', async () => {
  const hooks = { 'pay.facts': () => ({ score: 'for-approvers' }), 'pay.run': (input) => input };
  const task = await rig.start([call('pay', { pin: '471100' }), { fail: 'gave_up', detail: 'With 471100.' }], {
    hooks,
  });
  await rig.approve(await task.approval(), { reason: 'for-auditors' });
  await task.ends();
  const response = await get(await startServer(), task);
  const text = await response.text();
  expect(response.headers.get('content-type')).toBe('text/event-stream');
  expect(text).not.toMatch(/471100|for-approvers|for-auditors|approver"/);

  const events = [...text.matchAll(/^data: (.*)\nid: (\d+)$/gm)].map(([, data, id]) => ({
    ...JSON.parse(data),
    sent: Number(id),
  }));
  expect(events.map(({ type }) => type).join(' ')).toBe(
    'task.started step.proposed approval.requested approval.voted step.confirmed step.executed step.verified task.ending task.ended',
  );
  expect(events.filter(({ id, sent }) => id !== sent)).toEqual([]);
  expect(events[5].data).toMatchObject({ step: 0, tool: 'pay', output: { pin: '[masked]' } });
  expect(events.at(-1).data).toMatchObject({ status: 'failed', error: { code: 'gave_up', message: 'With [masked].' } });
});

test('a stream resumes after any event, says when nothing is left, and refuses what it cannot resume', async () => {
  const task = await rig.start([call('move')]);
  await task.ends();
  const server = await startServer();
  const { items, isOver } = await (await get(server, task, { accept: 'application/json' })).json();
  expect(isOver).toBe(true);
  for (const [at, { id }] of items.entries()) {
    const response = await get(server, task, { 'last-event-id': String(id) });
    const ids = [...(await response.text()).matchAll(/^id: (\d+)$/gm)].map(([, sent]) => Number(sent));
    expect([response.status, ids]).toEqual([
      at < items.length - 1 ? 200 : 204,
      items.slice(at + 1).map((event) => event.id),
    ]);
  }
  for (const id of ['9999', 'x', '-1']) expect((await get(server, task, { 'last-event-id': id })).status).toBe(400);
  expect((await get(server, task, {}, await rig.person('other', ['starter'], { agents: ['other'] }))).status).toBe(404);

  await rig.admin.operations.undo(items[1].data.operationId);
  const client = await createClient({ url: server.url, apiKey: rig.starter.key });
  const later = await collect(client.tasks.watch(task.id, { after: items.at(-1).id })).done;
  expect(later.map(({ type }) => type)).toEqual(['undo.started', 'step.compensated']);
});

test('a watcher that is cut off mid-event, and then loses its server, misses nothing and sees nothing twice', async () => {
  const servers = [await startServer(), await startServer()];
  let connections = 0;
  const balancer = createServer(({ url, headers }, response) => {
    const isFirst = ++connections === 1;
    const forwarded = httpRequest(servers[0].url + url, { headers }, (answer) => {
      response.writeHead(answer.statusCode, answer.headers);
      if (!isFirst) return answer.pipe(response);
      let text = '';
      return answer.on('data', (chunk) => {
        text += chunk;
        if (text.includes('step.proposed') && !response.writableEnded)
          response.end(text.slice(0, text.indexOf('step.proposed')));
      });
    });
    forwarded.on('error', () => response.destroy()).end();
    response.on('close', () => forwarded.destroy());
  });
  await once(balancer.listen(0, '127.0.0.1'), 'listening');
  open.push(() => balancer.close().closeAllConnections());

  const task = await rig.start([call('pay'), call('look'), call('pay', { amount: 11 })]);
  const client = await createClient({ url: `http://127.0.0.1:${balancer.address().port}`, apiKey: rig.starter.key });
  const watcher = collect(client.tasks.watch(task.id));
  await watcher.reaches('approval.requested');
  const first = await task.approval();
  await servers[0].close();
  await rig.approve(first);
  const second = await task.approval(first);
  servers.shift();
  await watcher.reaches('approval.requested', 2);
  await rig.approve(second);
  expect(await watcher.done).toEqual((await rig.starter.tasks.events(task.id)).items);
  expect([watcher.seen.at(-1).type, connections > 2]).toEqual(['task.ended', true]);
});

test('a watcher whose key is revoked gets no further event, and one that is aborted ends', async () => {
  const task = await rig.start([call('pay')]);
  const approval = await task.approval();
  const { url } = await startServer();
  const person = await rig.person('leaver', ['auditor']);
  const embedded = await createClient(rig.settings);
  open.push(embedded.close);
  const remote = await createClient({ url, apiKey: person.key });
  const stopping = new AbortController();
  const [revoked, ...aborted] = [
    collect(remote.tasks.watch(task.id)),
    ...[remote, embedded].map((client) => collect(client.tasks.watch(task.id, { signal: stopping.signal }))),
  ];
  const lasting = collect(embedded.tasks.watch(task.id));
  for (const watcher of [revoked, ...aborted]) await watcher.reaches('approval.requested');
  stopping.abort(new Error('Enough'));
  for (const { done } of aborted) await expect(done).rejects.toThrow('Enough');

  await rig.admin.keys.revoke(person.keyId);
  await rig.approve(approval);
  await refused(revoked.done, 'unauthenticated');
  expect(revoked.seen.at(-1).type).toBe('approval.requested');
  expect((await lasting.done).at(-1)).toMatchObject({
    type: 'task.ended',
    data: { status: 'completed', output: 'finished' },
  });
});

test('the spans of the journal are sent again until that has worked, and then never', async () => {
  const { ledger } = rig.service;
  await beginExport(ledger);
  const task = await rig.start([call('pay')]);
  await task.approval();
  await rig.db
    .updateTable('tasks')
    .set({ traceparent: `00-${'1'.repeat(32)}-${'a'.repeat(16)}-01` })
    .where('id', '=', task.id)
    .execute();
  const names = [];
  const exported = () => exportSpans(ledger, async (spans) => void names.push(spans.map(({ name }) => name).join()));
  await expect(exportSpans(ledger, () => Promise.reject(new Error('Down')))).rejects.toThrow('Down');
  await exported();
  await rig.approve(await task.approval());
  await task.ends();
  await exported();
  await exported();
  expect(names).toEqual(['policy pay', 'approval pay,attempt pay,execute_tool pay,verify pay,invoke_agent clerk']);
});
