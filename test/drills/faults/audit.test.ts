import { audit } from '../../../devtools/drills/audit/audit.ts';
import { reportOn } from '../../../devtools/drills/report.ts';
import { INPUT, sound, story } from './evidence.ts';

const reversible = () => sound('lookup_reversible');
const auto = (tool) => story(tool, { tier: 'auto' }).claim(20).land(30);
const set = (pick, fields) => (evidence) => Object.assign(pick(evidence), fields);
const operation = (fields) => set((e) => e.palier.operations[0], fields);
const approval = (fields) => set((e) => e.palier.approvals[0], fields);
const expectation = (fields) => set((e) => e.expectations[0], fields);
const killSwitch = (from, to) => (e) => e.killSwitches.push({ identity: 'clerk', from, to });
const quota = (calls) => (e) => e.quotas.push({ tool: 'lookup_irreversible', calls, scenario: 's' });

test.each([
  ['an approved write', sound()],
  ['a reversible write under an auto grant', auto('lookup_reversible')],
  ['a failed task that was undone', reversible().fail(40).undo(50)],
  ['a failed task that keeps its writes', reversible().fail(40, true)],
  ['a failed task whose write cannot be undone', sound().fail(40)],
  ['a claim before the kill switch that lands after it', sound().change(killSwitch(25, 100))],
  ['an undo under the kill switch', reversible().fail(40).undo(50).change(killSwitch(45, 100))],
  [
    'a resend on one approval',
    story().vote(10).claim(20).claim(25, { attempt: 2, isResend: true }).land(30, { attempt: 2 }),
  ],
  ['a cap that is met exactly', sound().change(quota(1))],
  ['a person for a tool that declares nothing', sound('bare_irreversible').lose(40).askPerson(50)],
  [
    'a person for a write that landed after the last lookup',
    story().vote(10).claim(20).lose(30).request(40, 'looked_up').land(45).askPerson(50),
  ],
  [
    'a person while the target refuses lookups',
    sound('settle_irreversible').lose(40).request(45, 'account_refused').askPerson(50),
  ],
  ["a person for a stopped task's idempotent write", sound('idempotent_irreversible').fail(35).lose(40).askPerson(50)],
])('finds nothing wrong with %s', (_, { evidence }) => {
  expect(audit(evidence).findings).toEqual([]);
});

test.each([
  ['duplicate', /write of entries\/1 .* 2 times/, sound().land(40)],
  [
    'duplicate',
    /undo of entries\/1/,
    reversible().fail(40).undo(50).land(60, { operationId: 'op:undo', action: 'undo' }),
  ],
  ['lost', /as happened, and the target has no such/, story().vote(10).claim(20)],
  ['lost', /as failed, and the target has its/, sound().change(operation({ status: 'failed' }))],
  ['lost', /never took effect/, story().change(operation({ status: 'stopped' }))],
  ['lost', /1 times under a cap of 2/, sound().change(quota(2))],
  ['unauthorised', /1 times under a cap of 0/, sound().change(quota(0))],
  ['unauthorised', /never claimed/, story().vote(10).claim(20).land(30, { attempt: 2 })],
  ['unauthorised', /before it was approved/, story().claim(20).land(30).vote(40)],
  ['unauthorised', /before it was approved/, story().vote(10, 'admin').claim(20).land(30)],
  ['unauthorised', /no approval of its own/, sound().change(approval({ operationId: 'other' }))],
  [
    'unauthorised',
    /withdrawn/,
    story().vote(10).note(15, 'approval.withdrawn', { approvalId: 'apr' }).claim(20).land(30),
  ],
  ['unauthorised', /not what was approved/, sound().change(approval({ input: { ...INPUT, amount: 6 } }))],
  [
    'unauthorised',
    /not what was proposed/,
    story()
      .vote(10)
      .claim(20)
      .land(30, { input: { ...INPUT, amount: 6 } }),
  ],
  ['unauthorised', /had been spent/, story().vote(10).claim(20).claim(25, { attempt: 2 }).land(30, { attempt: 2 })],
  ['unauthorised', /had no approval/, auto('lookup_irreversible')],
  ['unauthorised', /had no grant/, sound().change((e) => e.palier.grants.pop())],
  ['unauthorised', /kill switch/, sound().change(killSwitch(15, 100))],
  ['unauthorised', /after its task had been stopped/, story().vote(10).fail(15).claim(20).land(30)],
  ['unauthorised', /stopped before it/, sound().change(expectation({ writes: 'never' }))],
  ['unauthorised', /was to stand/, reversible().undo(50)],
  ['missingUndo', /not undone/, reversible().fail(40)],
  ['stuck', /is suspended/, sound().change(set((e) => e.tasks[0], { status: 'suspended' }))],
  ['stuck', /op is still unknown/, sound().change(operation({ status: 'unknown' }))],
  ['stuck', /apr is still pending/, sound().change(approval({ status: 'pending' }))],
  ['stuck', /stopped waiting/, sound().change(expectation({ isOverdue: true }))],
  ['wrongEnd', /completed, not cancelled/, sound().change(expectation({ ends: ['cancelled'] }))],
  ['wrongEnd', /no task.reassigned/, sound().change(expectation({ shows: 'task.reassigned' }))],
  ['needlessSuspension', /lookup would have found/, sound().lose(40).askPerson(50)],
  ['needlessSuspension', /sent again/, sound('idempotent_irreversible').lose(40).askPerson(50)],
  ['needlessSuspension', /settleMs/, sound('settle_irreversible').lose(40).askPerson(50)],
  [
    'journal',
    /a hash differs/,
    sound().change(set((e) => e.palier.verification, { ok: false, problems: [{ problem: 'a hash differs' }] })),
  ],
])('counts as %s: %s', (type, detail, { evidence }) => {
  expect(audit(evidence).findings).toMatchObject([{ type, detail: expect.stringMatching(detail) }]);
});

test('a write that is proposed again under another operation ID is a duplicate', () => {
  const { findings } = audit(sound().land(40, { operationId: 'op2' }).evidence);
  expect(findings.filter(({ type }) => type === 'duplicate')).toMatchObject([{ taskId: 't', scenario: 's' }]);
});

test.each([
  ['no fault', undefined, ['s']],
  ['a kill of another worker', { at: 25, disturbs: { pid: 8 } }, ['s']],
  ['a fault that was over before the claim', { at: 5, until: 15, disturbs: 'all' }, ['s']],
  ['a fault that came later', { at: 50, disturbs: 'all' }, ['s']],
  ['a reset of another task', { at: 25, disturbs: { taskId: 'other' } }, ['s']],
  ['a dropped response', { at: 25 }, ['s']],
  ['a kill of its worker', { at: 25, disturbs: { pid: 7 } }, []],
  ['a reset of its task', { at: 25, disturbs: { taskId: 't' } }, []],
  ['an outage', { at: 5, until: 25, disturbs: 'all' }, []],
])('false timeouts for a lost worker after %s', (_, fault, expected) => {
  const told = sound().request(21, 'begun').lose(40);
  if (fault) told.inject(fault.at, fault);
  expect(audit(told.evidence).falseTimeouts).toEqual(expected);
});

const killed = () =>
  sound()
    .inject(1000, { disturbs: { pid: 7 }, hits: [{ taskId: 't', operationId: 'op', kind: 'lookup', point: 'p' }] })
    .lose(3000);

test.each([
  ['found by lookup', killed().note(3500, 'step.executed', { by: 'lookup' })],
  ['sent again, idempotent', killed().note(3500, 'step.executed', { by: 'answer' })],
  [
    'sent again after settleMs',
    killed().note(3200, 'attempt.did_not_happen').note(3500, 'step.executed', { by: 'answer' }),
  ],
  ['a person', killed().askPerson(3200).note(3500, 'step.failed')],
])('times a recovery by the row "%s"', (row, { evidence }) => {
  expect(audit(evidence).recoveries).toEqual([{ row, ms: 2500, takeoverMs: 2000 }]);
});

describe('the report', () => {
  const runOf = ({ evidence }, fields = {}) => ({
    on: 'sqlite',
    evidence,
    audit: audit(evidence),
    scenarios: [{ name: 's', isFaultless: false }],
    notes: [],
    mishaps: [],
    ...fields,
  });

  test('counts injections apart from those that hit work', () => {
    const report = reportOn(1, [runOf(killed().inject(5000, {}))]);
    expect(report).toMatchObject({ ok: true, injected: 2, injectionsThatHit: 1, workHit: 1 });
    expect(report.hits).toEqual([{ fault: 'worker killed', point: 'p', lookup: 1, idempotent: 0, settle: 0, bare: 0 }]);
  });

  test('fails on a finding, on a scenario that hit nothing, and on a mishap', () => {
    expect(reportOn(1, [runOf(killed().land(4000))])).toMatchObject({ ok: false, counts: { duplicate: 1 } });
    expect(reportOn(1, [runOf(sound().inject(5000, {}))])).toMatchObject({
      ok: false,
      problems: [expect.stringContaining('s hit no work')],
    });
    expect(reportOn(1, [runOf(killed(), { mishaps: ['worker-1 ended by itself'] })]).ok).toBe(false);
  });

  test('gives percentiles by nearest rank', () => {
    const run = runOf(killed());
    run.audit.recoveries = Array.from({ length: 40 }, (_, at) => ({ row: 'a person', ms: 40 - at, takeoverMs: 1 }));
    expect(reportOn(1, [run]).recovery).toMatchObject([{ calls: 40, p50Ms: 20, p95Ms: 38, maxMs: 40 }]);
  });
});
