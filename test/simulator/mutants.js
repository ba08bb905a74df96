// Each takes one fix out of Palier as it is built for the simulator, to show that the checker finds what it prevents.
// `finds` are the kinds of violation that count as that fault. The search for it starts at `seed`, which shows it at once.
// With a `script` every task follows that, for a fault that random scripts take hundreds of seeds to meet.

export const MUTANTS = {
  'resource-lock': {
    script: ['refund_keyed 1'],
    seed: 2,
    file: 'ledger/operations/locks.ts',
    replace: ['rights.tool(step).concurrent ? null : step.resourceDigest', 'null'],
    finds: ['refunded twice'],
  },
  subtree: {
    seed: 2,
    file: 'ledger/gateway/verdict.ts',
    replace: [
      'if (draft && id === place.taskId) continue;',
      'if (id !== task.id && !ancestors.some((above) => above.id === id)) continue;',
    ],
    finds: ['delegation'],
  },
  'tree-lock': {
    script: [['bonus 1 1'], ['bonus 2 2'], 'wait'],
    seed: 2,
    file: 'ledger/operations/locks.ts',
    replace: ['if (await holderInTree(tx, step, task))', 'if (false)'],
    finds: ['delegation'],
  },
  'hold-children': {
    script: [['note 1', 'note 2', 'note 3'], 'wait'],
    seed: 37,
    file: 'domain/waits.ts',
    replace: ['holdsChildren: rules.holdsChildren', 'holdsChildren: false'],
    finds: ['hold'],
  },
  'hold-survives': {
    script: ['ask', 'note 1', 'ask', 'note 2'],
    seed: 9,
    file: 'ledger/tasks/holds.ts',
    replace: ['if (!rulesOf(wait).survivesHandover)', 'if (true)'],
    finds: ['hold'],
  },
  'edited-facts': {
    seed: 8,
    file: 'ledger/gateway/judge.ts',
    replace: ['now.factsRef === seen.factsRef &&', ''],
    finds: ['approval'],
  },
  'expired-vote': {
    script: ['refund_keyed 1'],
    seed: 6,
    file: 'ledger/approvals/signed.ts',
    replace: ['vote.exp * 1000 <= change.now', 'false'],
    finds: ['approval'],
  },
  'unread-message': {
    seed: 1,
    file: 'policies/tiers.ts',
    replace: ['if (proposal.isInterjected)', 'if (false)'],
    finds: ['approval'],
  },
  echo: {
    script: ['look 2', 'fetch 2'],
    seed: 1,
    file: 'policies/origins/trace.ts',
    replace: ['|| echoOf?.holds(sought)', ''],
    finds: ['approval'],
  },
  'repeat-in-session': {
    seed: 61,
    file: 'ledger/gateway/judge.ts',
    replace: ['if (!outside || step.sameCallDigest === null) return [];', 'if (step) return [];'],
    finds: ['approval'],
  },
  'idempotency-key': {
    seed: 1,
    file: 'ledger/outside/calls.ts',
    replace: ['if (idempotencyKey === undefined) return submit();', 'if (idempotencyKey !== null) return submit();'],
    finds: ['twice'],
  },
  'early-resolution': {
    seed: 9,
    file: 'ledger/operations/controls.ts',
    replace: ['change.now < canLandUntil(operation)', 'false'],
    finds: ['forgotten'],
  },
  'taken-up': {
    script: ['note 1', 'note 2', 'note 3'],
    seed: 10,
    file: 'ledger/operations/controls.ts',
    replace: ['operation.takenBy = change.actor.subject;', ''],
    finds: ['taken up'],
  },
  'refused-resend': {
    script: ['note 1', 'note 2', 'note 3'],
    seed: 2,
    file: 'ledger/operations/attempts.ts',
    replace: ["outcome.kind !== 'lost' && !claim.isResend", "outcome.kind !== 'lost'"],
    finds: ['forgotten'],
  },
  'short-window': {
    script: ['credit_brief 1 5', 'credit_brief 2 5'],
    seed: 5,
    file: 'policies/settlement.ts',
    replace: ['landsBy(settlement, now + timeoutMs)', 'now + Math.min(timeoutMs, windowMs / 2)'],
    finds: ['twice'],
  },
  verification: {
    seed: 110,
    file: 'ledger/operations/attempts.ts',
    replace: ['if (answer === true)', 'if (answer !== undefined)'],
    finds: ['unchecked'],
  },
  undo: {
    seed: 1,
    file: 'ledger/tasks/ending.ts',
    replace: ['if (!task.keep && (await undoNewest(change)))', 'if (false)'],
    finds: ['not undone'],
  },
  'wake-up': {
    seed: 2,
    file: 'ledger/operations/locks.ts',
    replace: ['for (const { taskId } of woken)', 'for (const { taskId } of [])'],
    finds: ['asleep'],
  },
  'replaced-grant': {
    seed: 20,
    file: 'ledger/grants/grants.ts',
    replace: ['if (!successor) return grant;', 'return grant;'],
    finds: ['grant'],
  },
  'lost-values': {
    seed: 12,
    file: 'ledger/journal/verify.ts',
    replace: ["if (fate === 'pruned')", 'if (true)'],
    finds: ['journal'],
  },
};
