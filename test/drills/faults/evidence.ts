import { TOOLS } from '../../../devtools/drills/kinds.ts';

export const INPUT = { ref: 'entries/1', amount: 5 };

/** The evidence of one task with one write, to which a test adds journal entries and effects in order. */
export function story(tool = 'lookup_irreversible', { tier = 'approval' } = {}) {
  const effect = tool.endsWith('irreversible') ? 'irreversible' : 'reversible';
  const common = { taskId: 't', agent: 'clerk@1', tool, effect, input: INPUT };
  const evidence: any = {
    tools: TOOLS,
    expectations: [{ taskId: 't', scenario: 's', ends: ['completed'], writes: 'once' }],
    quotas: [],
    killSwitches: [],
    injections: [],
    effects: [],
    requests: [],
    tasks: [{ id: 't', status: 'completed' }],
    palier: {
      operations: [{ ...common, id: 'op', kind: 'write', status: 'happened' }],
      approvals: [{ ...common, id: 'apr', operationId: 'op', status: 'approved', needed: 1, startedBy: 'admin' }],
      grants: [{ id: 'grant', agent: 'clerk@1', tier }],
      journal: [],
      verification: { ok: true, problems: [] },
    },
  };
  const { journal, operations } = evidence.palier;
  const told = {
    evidence,
    note(at, type, data = {}, actor = 'palier') {
      const about = { operationId: 'op', tool, agent: 'clerk@1', state: 'execute', ...data };
      journal.push({ seq: journal.length, at: new Date(at).toISOString(), type, actor, taskId: 't', data: about });
      return told;
    },
    vote: (at, actor = 'approver') => told.note(at, 'approval.voted', { approvalId: 'apr' }, actor),
    claim(at, data = {}) {
      const approvalId = tier === 'approval' ? 'apr' : null;
      return told.note(at, 'attempt.claimed', { attempt: 1, grantId: 'grant', approvalId, isResend: false, ...data });
    },
    land(at, fields = {}) {
      const landed = { ref: INPUT.ref, action: 'write', taskId: 't', operationId: 'op', tool, input: INPUT };
      evidence.effects.push({ ...landed, at, attempt: 1, ...fields });
      return told;
    },
    request(at, type, fields = {}) {
      evidence.requests.push({ at, type, operationId: 'op', attempt: 1, pid: 7, ...fields });
      return told;
    },
    lose: (at, code = 'worker_lost') => told.note(at, 'attempt.unknown', { attempt: 1, code }),
    askPerson: (at) => told.note(at, 'task.suspended', { reason: 'unknown_outcome' }),
    fail(at, keep = false) {
      evidence.tasks[0].status = 'failed';
      evidence.expectations[0].ends = ['failed'];
      return told.note(at, 'task.ending', { operationId: undefined, keep });
    },
    undo(at) {
      operations.push({ ...common, id: 'op:undo', kind: 'undo', status: 'happened' });
      told.claim(at, { operationId: 'op:undo', state: 'undo' });
      return told.land(at + 1, { operationId: 'op:undo', action: 'undo' });
    },
    inject(at, fields) {
      evidence.injections.push({ scenario: 's', fault: 'worker killed', at, hits: [], ...fields });
      return told;
    },
    change(edit) {
      edit(evidence);
      return told;
    },
  };
  return told;
}

/** Approved, claimed and done. */
export const sound = (tool?) => story(tool).vote(10).claim(20).land(30);
