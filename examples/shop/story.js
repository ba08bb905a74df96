// What the demo does and says. Each claim is checked against the shop's own database, or the demo fails.
import assert from 'node:assert/strict';
import { createInterface } from 'node:readline';

const say = (line = '') => console.log(line && `   ${line}`);
const heading = (title) => console.log(`\n${title}`);
const money = (cents) => (cents / 100).toFixed(2);

function showSteps(task, expected, from = 0) {
  for (const { call, status, error } of task.steps.slice(from))
    say(`  ${call.padEnd(16)}${status}${error ? `: ${error.message}` : ''}`);
  assert.deepEqual(
    task.steps.map(({ status }) => status),
    expected,
  );
}

function wait(admin, id, until) {
  return admin.tasks.wait(id, { until, timeoutMs: 60_000 });
}

async function start(admin, id, objective, input) {
  say(`Task: ${objective}`);
  await admin.tasks.start({ id, agent: 'support', objective, input });
  return wait(admin, id, 'paused');
}

export async function grantRights({ admin }) {
  for (const [category, tier] of Object.entries({ reply: 'draft', address: 'auto', refund: 'approval' }))
    await admin.grants.add({ agent: 'support@1', category, tier, override: 'For the example' });
  say('The agent may draft replies, change addresses alone, and refund once a person approves.');
}

export async function denial({ admin, shop }) {
  heading('1. A read, a denial and a draft');
  const task = await start(admin, 'machine', 'Refund the espresso machine, order 1003.', { orderId: '1003' });
  showSteps(task, ['read', 'denied', 'executed']);
  const drafts = shop.rows('select text from drafts');
  assert.equal(drafts.length, 1);
  assert.deepEqual(shop.rows('select * from refunds'), []);
  say(`The shop has paid nothing, and holds a draft: "${drafts[0].text}"`);
}

export async function undoing({ admin, shop }) {
  heading('2. A change that is undone');
  const address = () => shop.rows("select address from orders where id = '1002'")[0].address;
  const before = address();
  const input = { orderId: '1002', address: '5 Station Square' };
  showSteps(await start(admin, 'lamp', `Send order 1002 to ${input.address}.`, input), ['read', 'verified']);
  assert.equal(address(), input.address);
  say(`The shop has the address ${address()}. The customer thinks again, so the task is cancelled.`);

  await admin.tasks.cancel('lamp', { reason: 'The customer is not moving after all.' });
  showSteps(await wait(admin, 'lamp', 'ended'), ['read', 'compensated'], 1);
  assert.equal(address(), before);
  say(`The shop has ${address()} again.`);
}

async function isApproved() {
  if (!process.stdin.isTTY || !process.stdout.isTTY) {
    say('There is no terminal to ask in, so the script approves.');
    return true;
  }
  const prompt = () => process.stdout.write('   Approve it? [Y/n] ');
  prompt();
  for await (const line of createInterface({ input: process.stdin })) {
    if (/^(y|yes|n|no)?$/i.test(line.trim())) return !/^n/i.test(line.trim());
    prompt();
  }
  return false;
}

export async function refund({ admin, approver, shop, crash }) {
  heading('3. A refund that needs a person, and a worker that dies');
  const task = await start(admin, 'teapot', 'Refund the teapot, order 1001.', { orderId: '1001' });
  showSteps(task, ['read', 'awaiting_approval']);
  const { id, digest, amount, facts, operationId } = await approver.approvals.show(task.steps[1].approvalId);
  say(`The agent asks to refund ${money(amount)} for order ${facts.id} (${facts.item}, ${facts.status}).`);

  if (!(await isApproved())) {
    await approver.approvals.reject(id, { digest, reason: 'Not this time.' });
    showSteps(await wait(admin, 'teapot', 'ended'), ['read', 'rejected', 'executed'], 1);
    assert.deepEqual(shop.rows('select * from refunds'), []);
    say("Refunds in the shop's database: 0. Run the demo again and approve, to see a worker die.");
    return;
  }

  await approver.approvals.approve(id, { digest });
  const ending = wait(admin, 'teapot', 'ended');
  const killed = await Promise.race([crash, ending]);
  assert.equal(killed.signal, 'SIGKILL', 'No worker was killed.');
  say(`The shop has paid. Before it can answer, worker ${killed.pid} is killed with SIGKILL.`);
  say('This shop pays every request that it gets, so a retry would pay twice.');
  const ended = await ending;
  const { items } = await admin.journal.show({ taskId: 'teapot', type: 'step.executed' });
  assert.equal(items[0]?.data.by, 'lookup');
  assert.equal((await admin.operations.show(operationId)).attempts, 1);
  const seconds = ((Date.parse(items[0].at) - killed.at) / 1000).toFixed(1);
  say(`${seconds} s later worker ${killed.survivor} has looked the refund up, found it, and sent nothing.`);
  showSteps(ended, ['read', 'verified'], 1);

  const refunds = shop.rows('select orderId, cents from refunds');
  assert.deepEqual(refunds, [{ orderId: '1001', cents: amount }]);
  say(`Refunds in the shop's database: ${refunds.length}, of ${money(refunds[0].cents)}.`);
}

function gist({ tool, decision, rules = [], by, cause }) {
  const notes = [tool, decision && `${decision} by ${rules.join(', ')}`, by && `known by ${by}`, cause];
  return notes.filter(Boolean).join(', ');
}

export async function journal({ admin }) {
  heading('4. The journal');
  for (const taskId of ['machine', 'lamp', 'teapot']) {
    say(`Task ${taskId}`);
    for (const { at, type, actor, data } of (await admin.journal.show({ taskId })).items)
      say(`  ${at.slice(11, 23)}  ${type.padEnd(21)}${actor.padEnd(11)}${gist(data)}`.trimEnd());
  }
  const { ok, entries, problems } = await admin.journal.verify();
  assert.ok(ok, JSON.stringify(problems));
  say();
  say(`The journal verifies: none of its ${entries} entries was edited, removed or reordered.`);
}
