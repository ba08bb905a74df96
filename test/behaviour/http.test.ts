import { createLogger } from '../../src/config/log.ts';
import { LIMITS } from '../../src/domain/limits.ts';
import { listRoutes, ROUTES } from '../../src/domain/routes.ts';
import { createClient, verifyToken } from '../../src/index.ts';
import { createApp } from '../../src/server/app.ts';
import { listen } from '../../src/server/server.ts';
import { freePort } from '../../src/stack/processes.ts';
import { refused, useRig } from '../support/rig.ts';
import { call, createWorld } from '../support/world.ts';

const world = createWorld();
const rig = useRig(world, {
  agents: () => [world.agent(), world.agent({ identity: 'payroll', owner: 'cfo', useCases: ['default'] })],
});

let server;
let admin;
beforeAll(async () => {
  server = await listen(rig.desk, { host: '127.0.0.1', port: 0 });
  admin = await rig.person('boss', ['admin']);
});
afterAll(() => server.close());

async function send(method, path, body, key = admin.key) {
  const response = await fetch(server.url + path, {
    method,
    body,
    headers: key ? { authorization: `Bearer ${key}` } : {},
  });
  return { status: response.status, type: response.headers.get('content-type'), body: await response.json() };
}

describe('roles', () => {
  const OPEN_TO = {
    starter:
      'tasks.start tasks.list tasks.show tasks.wait tasks.cancel tasks.suspend tasks.resume tasks.reply tasks.complete tasks.tree plans.run messages.list agents.list',
    approver:
      'tasks.list tasks.show tasks.wait tasks.tree messages.list approvals.* operations.list operations.show operations.resolve grants.list agents.list alerts.list policy.show policy.explain',
    owner:
      'tasks.list tasks.show tasks.wait tasks.cancel tasks.suspend tasks.resume tasks.reply tasks.complete tasks.relaunch tasks.tree messages.list approvals.list approvals.show operations.* grants.* agents.* journal.show alerts.* policy.show policy.check policy.explain policy.test',
    auditor:
      'tasks.list tasks.show tasks.wait tasks.tree messages.list approvals.list approvals.show operations.list operations.show grants.list agents.list keys.list journal.* alerts.list policy.show policy.check policy.explain policy.test',
  };
  const statusesFor = async (key) => {
    const seen = {};
    for (const { noun, verb, method, path } of listRoutes())
      seen[`${noun}.${verb}`] = (await send(method, path.replace('{id}', 'none'), undefined, key)).status;
    return seen;
  };

  test.each(Object.keys(OPEN_TO))('%s reaches its routes and no other', async (role) => {
    const open = OPEN_TO[role].split(' ');
    const seen = Object.entries(await statusesFor((await rig.person(role, [role])).key));
    const reached = seen.filter(([, status]) => status !== 403).map(([name]) => name);
    expect(reached).toEqual(
      seen.map(([name]) => name).filter((name) => open.includes(name) || open.includes(`${name.split('.')[0]}.*`)),
    );
  });

  test.each(['', 'plr_unknown'])('the key %j reaches none', async (key) => {
    expect(new Set(Object.values(await statusesFor(key)))).toEqual(new Set([401]));
  });

  test('the server has no route beyond the table but the four open ones', () => {
    const served = createApp(rig.desk).routes.filter(({ method }) => method !== 'ALL');
    const tabled = listRoutes().map(({ path }) => path.replace('{id}', ':id'));
    expect(served.map(({ path }) => path)).toEqual([
      '/healthz',
      '/readyz',
      '/.well-known/jwks.json',
      '/openapi.json',
      ...tabled,
    ]);
  });

  test('an owner signs, suspends and steers only for their own agents', async () => {
    const cfo = await rig.person('CFO', ['owner']);
    const grant = (agent, useCase) =>
      cfo.grants.add({ agent, useCase, category: 'pay', tier: 'approval', override: 'Pilot' });
    expect(await grant('payroll@1')).toMatchObject({ signedBy: 'cfo', override: 'Pilot', useCase: 'default' });
    await refused(grant('clerk@1', 'auto'), 'forbidden');
    await refused(cfo.grants.revoke((await rig.admin.grants.list({ agent: 'clerk' })).items[0].id), 'forbidden');
    await refused(cfo.agents.suspend('clerk'), 'forbidden');
    const task = await rig.start([{ ask: 'Well?' }]);
    await refused(cfo.tasks.cancel(task.id), 'forbidden');
    await refused((await rig.person('colleague', ['starter'])).tasks.cancel(task.id), 'forbidden');
  });

  test("a key for some agents sees nothing of another's tasks", async () => {
    const task = await rig.start([call('pay')]);
    const approval = await task.approval();
    const narrow = await rig.person('narrow', ['starter', 'approver', 'auditor'], { agents: ['payroll'] });
    await refused(narrow.tasks.start({ agent: 'clerk', objective: 'x', useCase: 'auto' }), 'forbidden');
    await refused(narrow.tasks.show(task.id), 'not_found');
    await refused(rig.approve(approval, {}, narrow), 'not_found');
    const own = await rig.person('requester', ['approver'], { agents: ['payroll'] });
    await refused(own.approvals.reject(approval.id), 'forbidden');
    await refused(own.operations.resolve(approval.operationId, { outcome: 'happened' }), 'forbidden');
    await refused(narrow.operations.show(approval.operationId), 'not_found');
    for (const list of [narrow.tasks.list, narrow.approvals.list, narrow.operations.list, narrow.journal.show])
      expect((await list()).items).toEqual([]);
    expect((await narrow.agents.list()).items.map(({ agent }) => agent)).toEqual(['payroll@1']);
  });
});

describe('bad input', () => {
  const start = (fields) => JSON.stringify({ agent: 'clerk', objective: 'x', useCase: 'auto', ...fields });

  test.each([
    ['malformed JSON', '{"agent": ', 400, 'malformed_json', 'not valid JSON'],
    ['bytes that are not UTF-8', Buffer.from([0x7b, 0xff]), 400, 'malformed_json', 'UTF-8'],
    ['no body', undefined, 400, 'invalid_request', 'agent: is required'],
    ['a list', '[]', 400, 'invalid_request', 'object'],
    ['a misspelt field', start({ imput: 1 }), 400, 'invalid_request', 'imput'],
    ['an unknown agent', start({ agent: 'nobody@1' }), 400, 'unknown_agent', 'nobody@1'],
    ['an unknown use case', start({ useCase: 'other' }), 400, 'unknown_use_case', 'other'],
    ['an ID of 201 characters', start({ id: 'x'.repeat(201) }), 400, 'invalid_request', 'id: must be at most 200'],
    [
      'an oversized body',
      start({ input: 'x'.repeat(2 * LIMITS.valueBytes) }),
      413,
      'too_large',
      String(LIMITS.valueBytes),
    ],
    [
      'nesting 10,000 deep',
      start({ input: 0 }).replace('0}', `${'['.repeat(10_000)}${']'.repeat(10_000)}}`),
      400,
      'invalid_request',
      'nested',
    ],
    ['a NUL', start({ objective: 'a\0' }), 400, 'invalid_request', 'NUL'],
    ['a lone surrogate in a key', start({ input: { '\udc00': 1 } }), 400, 'invalid_request', 'surrogate'],
    ['a number out of range', start({ input: 0 }).replace('0}', '1e999}'), 400, 'invalid_request', 'Infinity'],
  ])('%s is refused by name, and starts nothing', async (_what, body, status, code, cause) => {
    const before = await rig.admin.tasks.list({ limit: 1 });
    expect(await send('POST', '/v1/tasks', body)).toEqual({
      status,
      type: 'application/problem+json',
      body: { type: 'about:blank', title: expect.any(String), status, code, detail: expect.stringContaining(cause) },
    });
    expect((await rig.admin.tasks.list({ limit: 1 })).items[0].id).toBe(before.items[0].id);
  });

  test.each([
    ['/v1/tasks/a%00b', 400],
    [`/v1/tasks/${'x'.repeat(5000)}`, 400],
    ["/v1/tasks/x'%20or%201=1--", 404],
    ['/v1/tasks/%E0%A4%A', 404],
    ['/v1/tasks?limit=1001', 400],
    ['/v1/tasks/x?fromStep=3000000000', 400],
    ['/v1/tasks?cursor=abc', 400],
    ['/v1/tasks?cursor=999999999999999', 200],
    ['/v1/approvals?status=open', 400],
    ['/v1/nothing', 404],
  ])('GET %.40s gives %i', async (path, status) => {
    expect((await send('GET', path)).status).toBe(status);
  });

  test('a faulty policy is refused with its position, and the active one stays', async () => {
    const before = await admin.policy.show();
    const { body } = await send(
      'POST',
      '/v1/policy',
      JSON.stringify({ file: 'p.yaml', source: 'rules:\n  - id: a\n    decision: permit\n' }),
    );
    expect(body).toMatchObject({ code: 'invalid_policy', detail: expect.stringContaining('p.yaml:3:15') });
    expect(await admin.policy.show()).toEqual(before);
  });

  test.each([
    [{ override: undefined }, 'evidence_required'],
    [{ category: 'look' }, 'unknown_category'],
    [{ agent: 'clerk@9' }, 'unknown_agent'],
    [{ maxAmount: -1 }, 'invalid_request'],
    [{ expiresAt: '2020-01-01T00:00:00Z' }, 'invalid_request'],
  ])('a grant with %j is refused', (fields, code) =>
    refused(
      admin.grants.add({
        agent: 'clerk@1',
        useCase: 'auto',
        category: 'pay',
        tier: 'approval',
        override: 'x',
        ...fields,
      }),
      code,
    ),
  );
});

test('a task goes through over HTTP, under an ID that needs escaping, and every answer fits its schema', async () => {
  const client = (person) => createClient({ url: server.url, apiKey: person.key });
  const [starter, approver] = [await client(rig.starter), await client(admin)];
  const task = await rig.start([call('pay')], { by: starter, id: `orders/7#a+b@${globalThis.STORE}:${Date.now()}` });
  expect((await starter.tasks.wait(task.id)).status).toBe('awaiting_approval');
  const { items } = ROUTES.approvals.list.answer.parse(
    await approver.approvals.list({ status: 'pending', taskId: task.id }),
  );
  await rig.approve(items[0], {}, approver);
  const ended = await starter.tasks.wait(task.id, { until: 'ended' });
  expect(ROUTES.tasks.show.answer.parse(ended)).toEqual(await task.show());

  const claims = await verifyToken(task.called('pay.run')[0].token, { jwks: `${server.url}/.well-known/jwks.json` });
  expect(claims.operationId).toBe(items[0].operationId);
  for (const { noun, verb, method, takesId, answer } of listRoutes()) {
    if (method !== 'GET' || takesId) continue;
    const answered = await approver[noun][verb]();
    expect(answer.parse(answered)).toEqual(answered);
  }
});

test('the OpenAPI document has every route, and the server says that it is ready', async () => {
  const { body } = await send('GET', '/openapi.json', undefined, '');
  const described = Object.values(body.paths).flatMap(Object.values);
  expect(described.map(({ operationId }) => operationId).sort()).toEqual(
    listRoutes()
      .map(({ noun, verb }) => `${noun}.${verb}`)
      .sort(),
  );
  expect(body.paths['/v1/tasks'].post.requestBody.content['application/json'].schema.required).toEqual([
    'agent',
    'objective',
  ]);
  expect(await send('GET', '/readyz', undefined, '')).toMatchObject({ status: 200, body: { ok: true } });
});

test('a client on the store records a task while Temporal is away', async () => {
  const temporal = { address: `127.0.0.1:${await freePort()}` };
  const client = await createClient({ ...rig.settings, temporal, subject: 'billing', log: createLogger('silent') });
  try {
    expect(await client.tasks.start({ agent: 'payroll', objective: 'Pay' })).toMatchObject({
      status: 'running',
      startedBy: 'billing',
    });
  } finally {
    await client.close();
  }
});
