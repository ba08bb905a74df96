import { randomUUID } from 'node:crypto';
import { teamTools } from '../../index.ts';
import { statuses, taskHandle, useRig } from '../support/rig.ts';
import { gate, until } from '../support/until.ts';
import { call, createWorld } from '../support/world.ts';
import { airlineAgent, airlineRuns, isRecorded, playAirline } from './airline.ts';
import { calls, finish, lastWords, PROVIDERS, resultsIn, use, useStandIn } from './stand-in.ts';

const standIn = await useStandIn();
const world = createWorld();
const modelAgent = (identity) =>
  world.agent({
    identity,
    decide: undefined,
    model: standIn.models[identity],
    instructions: 'Keep the books.',
    fallback: 'clerk',
    tools: [...world.usualTools(), world.tool('crm.find', 'read'), teamTools.delegate({ agents: ['clerk'] })],
  });
const rig = useRig(world, {
  agents: () => [
    world.agent({ tools: [...world.usualTools(), teamTools.sendMessage()] }),
    ...PROVIDERS.map(modelAgent),
    ...(isRecorded ? PROVIDERS.map((name) => airlineAgent(`airline-${name}`, standIn.models[name])) : []),
  ],
});

async function start(agent, script, { id = `t-${randomUUID()}`, decisions = [], ...options } = {}) {
  const asked = standIn.enter(id, script);
  return { ...(await rig.start(decisions, { agent, id, ...options })), asked };
}
const dataOf = async (task, type) => (await task.journal(type)).map(({ data }) => data);
const suspended = async (task) => (await task.is('suspended')).suspension;
const seen = (task) => resultsIn(task.asked.at(-1));

describe.each(PROVIDERS)('through the %s provider', (agent) => {
  test.concurrent('several calls in one answer become steps, with no further request', async () => {
    const answer = {
      text: 'Using pin 4711-secret.',
      ...calls(use('crm_find', { pin: '4711-secret' }), use('move'), use('look')),
    };
    const task = await start(agent, [answer, finish('Moved.')], { input: { order: 7 } });
    const ended = await task.ends();

    expect(ended).toMatchObject({ status: 'completed', output: 'Moved.' });
    expect(ended.steps.map((step) => `${step.call} ${step.status}`)).toEqual([
      'crm.find read',
      'move verified',
      'look read',
    ]);
    expect(task.asked).toHaveLength(2);
    const [{ system, tools, messages }] = task.asked;
    expect(system).toMatch(/^Keep the books\./);
    expect(messages[0].text).toMatch(/^Do the work\n.*\{"order":7\}/s);
    expect(tools.map(({ name }) => name).join(' ')).toBe(
      'look note move pay crm_find delegate task_finish task_ask task_abstain task_hand_over task_fail',
    );
    expect(seen(task)[1]).toEqual({ status: 'verified', output: { id: 'made' } });

    const [first] = await task.journal('model.answered');
    const model = `${standIn.models[agent].modelId}-2026-01`;
    expect(first.data).toMatchObject({ model, inputTokens: 100, outputTokens: 10, decisions: 3 });
    expect(first.values.text).toBe('Using pin [masked].');
    const kept = [
      await task.journal(),
      await task.workflow.fetchHistory(),
      await rig.db.selectFrom('modelCalls').selectAll().execute(),
    ];
    expect(JSON.stringify(kept)).not.toContain('4711-secret');
  });

  test.concurrent('malformed arguments and an invented tool are denied, and only reads go on behind them', async () => {
    const task = await start(agent, [
      calls(use('move', {}, { raw: '{"ref": "ord' }), use('look'), use('move')),
      calls(use('wire money!'), use('constructor')),
      calls(use('move', { amount: 'ten' })),
    ]);
    const { steps, status } = await task.ends();
    expect([status, ...steps.map((step) => step.error?.code)]).toEqual([
      'completed',
      'invalid_input',
      undefined,
      'unknown_tool',
      'invalid_input',
    ]);
    expect(seen(task).map((result) => result.status)).toEqual([
      'denied',
      'read',
      'not_run',
      'denied',
      'not_run',
      'denied',
    ]);
    expect(task.called('move.run')).toEqual([]);
  });

  test.concurrent('nothing in a cut-off answer runs, and three unusable answers suspend', async () => {
    const cutOff = { ...calls(use('move')), ending: 'cut_off' };
    const task = await start(agent, [cutOff, {}, { text: 'All is d', ending: 'cut_off' }]);
    expect(await suspended(task)).toMatchObject({
      reason: 'model_error',
      detail: expect.stringContaining('3 unusable answers'),
    });
    expect(task.asked).toHaveLength(3);
    await rig.admin.tasks.resume(task.id);
    expect(await task.ends()).toMatchObject({ status: 'completed', output: 'Done.', steps: [] });
    expect(seen(task)).toEqual([{ status: 'not_run', note: expect.stringContaining('cut off') }]);
  });

  test.concurrent('a refusal suspends, and a reply reaches the model', async () => {
    const task = await start(agent, [{ text: 'I cannot help.', ending: 'refused' }]);
    expect(await suspended(task)).toMatchObject({
      reason: 'model_error',
      detail: 'The model refused to answer. I cannot help.',
    });
    await rig.admin.tasks.reply(task.id, { message: 'It is our own account.' });
    expect((await task.ends()).status).toBe('completed');
    expect(lastWords(task.asked[1])).toContain('It is our own account.');
  });

  test.concurrent('a 429, a 5xx and a dropped connection are tried again on timers, never before Retry-After', async () => {
    const task = await start(agent, [
      { status: 429, headers: { 'retry-after': '1' } },
      { status: 529 },
      { hangUp: true },
    ]);
    expect((await task.ends()).status).toBe('completed');
    expect(await dataOf(task, 'decision.failed')).toEqual([
      { code: 'rate_limited', tries: 1, retryAfterMs: 1000 },
      { code: 'model_unavailable', tries: 2 },
      { code: 'model_unavailable', tries: 3 },
    ]);
    expect(task.asked[1].at - task.asked[0].at).toBeGreaterThanOrEqual(1000);
    expect((await task.workflow.fetchHistory()).events.some((event) => event.timerStartedEventAttributes)).toBe(true);
  });

  test.concurrent('a permanent 4xx suspends after one request, and shows no key', async () => {
    const task = await start(agent, [{ status: 401, message: 'Bad key sk-abcdefghijklmnopqrstuvwxyz' }]);
    expect(await suspended(task)).toMatchObject({
      reason: 'model_error',
      detail: expect.stringContaining('HTTP 401: Bad key [masked]'),
    });
    expect(task.asked).toHaveLength(1);
    expect(rig.logs.join('')).not.toContain('sk-abcdef');
    await rig.admin.tasks.resume(task.id);
    expect((await task.ends()).status).toBe('completed');
  });

  test.concurrent('a context that outgrows its limit loses its oldest results, and keeps every call', async () => {
    const script = ({ messages, results }) => {
      if (JSON.stringify(messages).length > 25_000) return { tooLong: true };
      return results.length < 4 ? calls(use('look', { ref: `orders/${results.length}` })) : finish();
    };
    const task = await start(agent, script, { hooks: { 'look.run': ({ ref }) => ref.repeat(1250) } });
    expect((await task.ends()).status).toBe('completed');
    expect(seen(task).map(({ output }) => output)).toEqual([
      ...Array(3).fill('[left out to fit the context]'),
      'orders/3'.repeat(1250),
    ]);
    expect(await dataOf(task, 'model.overflowed')).toHaveLength(1);
  });

  test.concurrent('a context that cannot be made to fit suspends', async () => {
    const script = ({ results }) => (results.length > 0 ? { tooLong: true } : calls(use('look')));
    const task = await start(agent, script, { hooks: { 'look.run': () => 'x'.repeat(3000) } });
    expect(await suspended(task)).toMatchObject({
      reason: 'model_error',
      detail: expect.stringContaining('does not fit'),
    });
    expect(seen(task)[0].output).toMatch(/^"x{998}… \[left out/);
  });

  test.concurrent('another model ID suspends before its answer is acted on, and resuming accepts both', async () => {
    const task = await start(agent, [
      calls(use('look')),
      { ...calls(use('move')), model: 'next' },
      { ...finish(), model: 'next' },
    ]);
    expect(await suspended(task)).toMatchObject({
      reason: 'model_changed',
      detail: expect.stringContaining('as next'),
    });
    expect(statuses(await task.show())).toEqual(['read']);
    await rig.admin.tasks.resume(task.id);
    expect(statuses(await task.ends())).toEqual(['read', 'verified']);
    expect(task.asked).toHaveLength(3);
  });
});

describe('the rest of an answer', () => {
  const answer = calls(use('pay'), use('move'));

  test.concurrent('is dropped after a rejection', async () => {
    const task = await start('openai', [answer]);
    const { id, digest } = await task.approval();
    await rig.approver.approvals.reject(id, { digest, reason: 'Too much.' });
    expect(statuses(await task.ends())).toEqual(['rejected']);
    expect(seen(task)).toMatchObject([
      { error: { message: expect.stringContaining('Too much.') } },
      { status: 'not_run' },
    ]);
  });

  test.concurrent('is dropped after an edit, and the model sees what ran instead', async () => {
    const task = await start('anthropic', [calls(use('pay'), use('look'))]);
    await rig.approve(await task.approval(), { input: { amount: 3 } });
    expect(statuses(await task.ends())).toEqual(['edited', 'verified']);
    expect(seen(task).map(({ status }) => status)).toEqual(['edited', 'not_run']);
    expect(lastWords(task.asked[1])).toMatch(/an approver.*"amount":3.*"status":"verified"/);
  });

  test.concurrent('is dropped when mail comes', async () => {
    const held = gate();
    const id = `t-${randomUUID()}`;
    const delegation = use('delegate', { agent: 'clerk', objective: 'Check', name: 'helper' });
    const hooks = { 'look.run': held.pass };
    world.enter(
      `${id}/helper`,
      async ({ steps }) =>
        (await held.reached) ??
        (steps[0] ? { done: 'Sent.' } : call('send_message', { to: 'parent', message: 'Do not move it.' })),
      {},
    );
    const task = await start('openai', [calls(delegation, use('look'), use('move'))], { id, hooks });
    await taskHandle(rig, `${id}/helper`).reaches(({ steps }) => steps[0]?.status === 'read');
    held.open();
    expect(statuses(await task.ends())).toEqual(['read', 'read']);
    expect(lastWords(task.asked[1])).toContain('Do not move it.');
  });

  test.concurrent('is dropped after a loop warning, which the model sees', async () => {
    const task = await start('openai', [calls(use('look'), use('look'), use('look'))]);
    expect(statuses(await task.ends())).toEqual(['read', 'read']);
    expect(seen(task)).toMatchObject([{}, { warning: expect.stringContaining('loop') }, { status: 'not_run' }]);
  });

  test.concurrent('is recorded in shadow', async () => {
    const task = await start('openai', [answer], { tier: 'shadow' });
    expect(await task.ends()).toMatchObject({
      status: 'shadowed',
      steps: [{ status: 'shadowed' }, { status: 'shadowed' }],
    });
    expect(seen(task)[0].error.message).toContain('recorded and not run');
  });

  test.concurrent('outlasts a reset, and goes back with its reasoning', async () => {
    const thinking = { thinking: 'Pay first.', signature: 'signed' };
    const task = await start('anthropic', [{ ...answer, thinking }]);
    const approval = await task.approval();
    await task.reset();
    await rig.approve(approval);
    expect(statuses(await task.ends())).toEqual(['verified', 'verified']);
    expect(task.asked).toHaveLength(2);
    expect(task.asked[1].body.messages[1].content[0]).toEqual({ type: 'thinking', ...thinking });
  });
});

describe('a model', () => {
  test.concurrent('can ask, abstain, hand over and fail', async () => {
    const task = await start('anthropic', [
      {
        text: 'The pin is 9-unrun.',
        ...calls(use('look'), use('task_ask', { question: 'Which?' }), use('move', { pin: '9-unrun' })),
      },
      calls(use('task_abstain', { reason: 'ambiguous_match', detail: 'Two match.' })),
      calls(use('task_hand_over', { summary: 'Beyond me.' })),
      calls(use('task_fail', { code: 'no_order', detail: 'None.', retryable: null })),
    ]);
    expect((await task.is('awaiting_reply')).question).toBe('Which?');
    await rig.admin.tasks.reply(task.id, { message: 'The first.' });
    expect(await suspended(task)).toMatchObject({ reason: 'ambiguous_match', detail: 'Two match.' });
    await rig.admin.tasks.resume(task.id);
    expect((await task.is('handed_over')).handover.summary).toBe('Beyond me.');
    await rig.admin.tasks.resume(task.id);
    expect(await task.ends()).toMatchObject({
      error: { code: 'no_order', message: 'None.' },
      steps: [{ call: 'look' }],
    });
    expect(lastWords(task.asked[1])).toContain('"message":"The first."');
    expect((await task.journal('model.answered'))[0].values.text).toBe('The pin is [masked].');
    expect(task.asked[3].messages.slice(0, task.asked[2].messages.length)).toEqual(task.asked[2].messages);
  });

  test.concurrent("that finishes early is shown its child's failure, and may accept it", async () => {
    const held = gate();
    const id = `t-${randomUUID()}`;
    world.enter(`${id}/helper`, async () => (await held.pass()) ?? { fail: 'no_stock' }, {});
    const delegation = calls(use('delegate', { agent: 'clerk', objective: 'Check', name: 'helper' }));
    const task = await start('openai', [delegation, { text: 'Early.' }, finish('Late.', { accept: ['helper'] })], {
      id,
    });
    await until(async () => (await task.journal('task.finishing')).length > 0);
    held.open();
    expect(await task.ends()).toMatchObject({ status: 'completed', output: 'Late.' });
    expect(lastWords(task.asked[2])).toMatch(/has not ended.*no_stock/s);
    expect((await taskHandle(rig, `${id}/helper`).show()).status).toBe('failed');
  });

  test.concurrent('sees its prerequisites and the steps of the agent before it', async () => {
    const first = await rig.start([{ done: 'Stock is 4.' }]);
    const task = await start('clerk', [], { decisions: [call('move'), { ask: 'Now what?' }], after: [first.id] });
    await task.is('awaiting_reply');
    await rig.admin.tasks.relaunch(task.id, { agent: 'anthropic' });
    expect((await task.ends()).output).toBe('Done.');
    expect(lastWords(task.asked[0])).toMatch(/Stock is 4\..*an earlier agent","call":"move".*"verified"/s);
  });

  test.concurrent('that is to stay away for a day gives way to the fallback', async () => {
    const task = await start('openai', [{ status: 429, headers: { 'retry-after': '86400' } }]);
    expect(await task.ends()).toMatchObject({ agent: 'clerk@1', output: 'finished' });
    expect(task.asked).toHaveLength(1);
  });
});

(isRecorded ? test : test.skip).each(PROVIDERS)(
  'recorded airline runs go through the %s provider call for call',
  async (name) => {
    const waiting = airlineRuns();
    const total = { runs: 0, calls: 0, approvals: 0, requests: 0 };
    const work = async () => {
      for (let run = waiting.shift(); run; run = waiting.shift()) {
        for (const [key, count] of Object.entries(await playAirline(rig, start, `airline-${name}`, run)))
          total[key] += count;
      }
    };
    await Promise.all(Array.from({ length: 8 }, work));
    expect(total.calls).toBeGreaterThan(0);
    if (process.env.AIRLINE_RUNS) process.stderr.write(`${name}: ${JSON.stringify(total)}\n`);
  },
  process.env.AIRLINE_RUNS ? 900_000 : undefined,
);
