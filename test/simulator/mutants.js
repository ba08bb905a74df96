// Each takes one fix out of Palier as it is built for the simulator, to show that the checker finds what it prevents.
// `finds` are the kinds of violation that count as that fault. The search for it starts at `seed`, which shows it at once.

export const MUTANTS = {
  'resource-lock': {
    seed: 25,
    file: 'ledger/operations/locks.ts',
    replace: ['rights.tool(step).concurrent ? null : step.resourceDigest', 'null'],
    finds: ['refunded twice'],
  },
  subtree: {
    seed: 4,
    file: 'ledger/gateway/verdict.ts',
    replace: [
      'if (draft && id === place.taskId) continue;',
      'if (id !== task.id && !ancestors.some((above) => above.id === id)) continue;',
    ],
    finds: ['delegation'],
  },
  'tree-lock': {
    seed: 16,
    file: 'ledger/operations/locks.ts',
    replace: ['if (await holderInTree(tx, step, task))', 'if (false)'],
    finds: ['delegation'],
  },
  'hold-children': {
    seed: 73,
    file: 'domain/waits.ts',
    replace: ['holdsChildren: rules.holdsChildren', 'holdsChildren: false'],
    finds: ['hold'],
  },
  'hold-survives': {
    seed: 86,
    file: 'ledger/tasks/handover.ts',
    replace: ['if (!rulesOf(wait).survivesHandover)', 'if (true)'],
    finds: ['hold'],
  },
  'edited-facts': {
    seed: 1,
    file: 'ledger/gateway/propose.ts',
    replace: ['step.factsRef === termsOf(await change.wait(step.approvalId)).refs.facts', 'true'],
    finds: ['approval'],
  },
  'early-resolution': {
    seed: 4,
    file: 'ledger/operations/resolve.ts',
    replace: ['change.now < canLandUntil(operation)', 'false'],
    finds: ['forgotten'],
  },
  'short-window': {
    seed: 10,
    file: 'policies/settlement.ts',
    replace: ['landsBy(settlement, now + timeoutMs)', 'now + Math.min(timeoutMs, windowMs / 2)'],
    finds: ['twice'],
  },
};
