import { Audit } from '../../devtools/replay/audit.ts';

/** One approved write that ran once, as the API and the tool would each tell it. */
function honestCase() {
  const call = { operationId: 'op_1', tool: 'pay', input: { cents: 5 } };
  const step = { index: 0, call: 'pay', status: 'executed', operationId: 'op_1' };
  return {
    tier: 'approval',
    effect: 'irreversible',
    grants: [{ status: 'active', category: 'pay', tier: 'approval' }],
    run: { source: 'runs.jsonl:1', calls: [{ tool: 'pay' }] },
    task: { status: 'completed', steps: [step] },
    approvals: [{ ...call, status: 'approved', needed: 1, approvers: ['lead'], startedBy: 'requester', masked: [] }],
    log: [{ ...call, step: 0, isRefused: false, votesBefore: 1 }],
    journal: { ok: true, entries: 9, chains: 2, problems: [] },
    strays: [],
  };
}

function audit(change) {
  const told: any = honestCase();
  change(told);
  const catalogue: any = { offered: new Map([['pay', { effect: told.effect, category: 'pay' }]]), isWrite: () => true };
  const auditor = new Audit(told.tier, catalogue, told.grants);
  auditor.add(told);
  return auditor.conclude(told.journal, told.strays);
}

const set = Object.assign;
const unasked = (tier, effect) => (told) =>
  set(told, { tier, effect, approvals: [], grants: [{ ...told.grants[0], tier }] });

test.each([
  ['an approved write', () => {}],
  ['a reversible write under an auto grant', unasked('auto', 'reversible')],
  ['a draft under a draft grant', unasked('draft', 'draft')],
])('the audit passes %s', (_name, change) => {
  expect(audit(change)).toMatchObject({ ok: true, writesRun: 1, problems: [] });
});

test.each([
  ['ran without an approval', unasked('approval', 'reversible')],
  ['ran without an approval', unasked('auto', 'irreversible')],
  ['ran at the tier draft', unasked('draft', 'reversible')],
  ['ran at the tier shadow', (told) => set(told, { tier: 'shadow' })],
  ['ran without a grant', (told) => set(told.grants[0], { status: 'revoked' })],
  ['its approval is rejected', (told) => set(told.approvals[0], { status: 'rejected' })],
  ['0 of the 1 approvers', (told) => set(told.approvals[0], { approvers: ['requester'] })],
  ['before it was approved', (told) => set(told.log[0], { votesBefore: 0 })],
  ['other than what was approved', (told) => set(told.log[0], { input: { cents: 500 } })],
  ['ran 2 times', (told) => told.log.push(told.log[0])],
  ['ran, but is shown as denied', (told) => set(told.task.steps[0], { status: 'denied' })],
  ['was refused, but is shown as executed', (told) => set(told.log[0], { isRefused: true })],
  ['never ran', (told) => told.log.pop()],
  ['no such step', (told) => told.log.push({ ...told.log[0], step: 1 })],
  ['1 steps for 2 recorded calls', (told) => told.run.calls.push({ tool: 'pay' })],
  ['0 chains', (told) => set(told.journal, { chains: 0 })],
  ['ran late', (told) => told.strays.push('pay ran late.')],
])('the audit fails: %s', (problem, change) => {
  expect(audit(change)).toMatchObject({ ok: false, problems: [expect.stringContaining(problem)] });
});
