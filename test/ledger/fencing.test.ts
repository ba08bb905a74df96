import { claimWrite } from '../../ledger/gateway/writes.ts';
import { operationStillHeld, recordAttempt, takeOperation } from '../../ledger/operations/attempts.ts';
import { settleUnknown } from '../../ledger/operations/settlement.ts';
import { assertMayRun } from '../../ledger/tasks/steps.ts';
import { changeTask } from '../../ledger/tasks/transaction.ts';
import { useLedger } from '../support/ledger-rig.ts';
import { statuses } from '../support/rig.ts';
import { call, createWorld } from '../support/world.ts';

// No worker runs here once the call is approved: the test plays the workers, in the orders that a freeze brings about.

const world = createWorld();
const rig = useLedger(world);

const declaring = (settlement) => [{ name: 'pay', settlement }];

async function approvedCall() {
  const task = await rig.start([call('pay')]);
  const approval = await task.approval();
  await rig.stopWorker();
  await rig.approve(approval);
  const change = async (work) => (await changeTask(rig.service.ledger, task.id, work)).result;
  const gathered = {
    kind: 'answered',
    input: approval.input,
    details: { facts: approval.facts, resource: 'orders/1', amount: 10 },
  };
  return {
    task,
    id: approval.operationId,
    takeOperation: (scheduledAt, isRetry = true, settlement = { lookup: false }) =>
      change((tx) => takeOperation(tx, tx.openStep, { scheduledAt, isRetry, tools: declaring(settlement) })),
    claim: (job) =>
      change(async (tx) => {
        const operation = await operationStillHeld(tx, job);
        return operation && claimWrite(tx, tx.openStep, operation, gathered);
      }),
    settle: (lookup) =>
      change(async (tx) => settleUnknown(tx, tx.openStep, await tx.operation(approval.operationId), lookup)),
    record: (claim) =>
      change((tx) => recordAttempt(tx, claim, { kind: 'answered', value: { id: 'from the frozen worker' } })),
  };
}

test('of many workers that hold the same job, one claims', async () => {
  const call = await approvedCall();
  const job = await call.takeOperation(1);
  const claims = await Promise.all(Array.from({ length: 8 }, () => call.claim(job)));
  expect(claims.filter(Boolean)).toHaveLength(1);
});

test('a worker that froze before its claim finds the operation taken, and cannot take it back', async () => {
  const call = await approvedCall();
  const [frozen, fresh] = [await call.takeOperation(1), await call.takeOperation(2)];
  expect(await call.claim(frozen)).toBeUndefined();
  expect((await call.claim(fresh)).token.attempt).toBe(1);
  expect(await call.takeOperation(1)).toBeUndefined();
  expect((await rig.admin.operations.show(call.id)).status).toBe('sending');
});

test('a worker that froze after its claim never overwrites a newer outcome, and its answer is kept and alerted', async () => {
  const call = await approvedCall();
  const claim = await call.claim(await call.takeOperation(1));
  await call.takeOperation(2);
  await rig.neverLanded(call.id);

  await call.record(claim);
  expect(await rig.admin.operations.show(call.id)).toMatchObject({
    status: 'failed',
    lateAnswer: { id: 'from the frozen worker' },
  });
  expect((await rig.admin.alerts.list()).items[0]).toMatchObject({ kind: 'late_effect', operationId: call.id });

  expect(await rig.admin.operations.resolve(call.id, { outcome: 'happened' })).toMatchObject({
    status: 'happened',
    stepStatus: 'executed',
    output: { id: 'from the frozen worker' },
  });
});

test('a late answer that came first keeps a person from saying that nothing happened unawares', async () => {
  const call = await approvedCall();
  const claim = await call.claim(await call.takeOperation(1));
  await call.takeOperation(2);
  await call.record(claim);
  expect(statuses(await call.task.show())).toEqual(['unknown']);
  await expect(rig.admin.operations.resolve(call.id, { outcome: 'did_not_happen' })).rejects.toThrow(
    /reported that it happened/,
  );
  await rig.admin.operations.resolve(call.id, { outcome: 'happened' });
  expect((await call.task.show()).steps[0].output).toEqual({ id: 'from the frozen worker' });
});

test('a late answer keeps an operation from being sent afresh, whatever the lookup says', async () => {
  const call = await approvedCall();
  const settles = { lookup: true, settleMs: 0 };
  const claim = await call.claim(await call.takeOperation(1, true, settles));
  await call.takeOperation(2, true, settles);
  await call.record(claim);
  await call.settle({ saw: 'not_found', startedAt: claim.token.expiresAtMs });
  expect(await call.task.show()).toMatchObject({
    suspension: { reason: 'unknown_outcome' },
    steps: [{ status: 'unknown' }],
  });
});

test.each([
  [false, true, undefined],
  [true, false, undefined],
  [true, true, 2],
])(
  'in a deploy, idempotent %s at the send and %s at the settling gives the attempt %s',
  async (atSend, atSettling, attempt) => {
    const call = await approvedCall();
    const declared = (isIdempotent) => ({ lookup: true, idempotentWindowMs: isIdempotent ? 3_600_000 : undefined });
    await call.claim(await call.takeOperation(1, true, declared(atSend)));
    await call.takeOperation(2, true, declared(atSettling));
    expect((await call.settle({ saw: 'not_found', startedAt: 0 }))?.token.attempt).toBe(attempt);
  },
);

test('a new run waits for an attempt whose worker may be alive', async () => {
  const call = await approvedCall();
  const claim = await call.claim(await call.takeOperation(1));
  expect(await call.takeOperation(2, false)).toBeUndefined();
  await call.record(claim);
  expect(statuses(await call.task.show())).toEqual(['executed']);
});

test('a stored state that does not permit a function keeps it from running', async () => {
  const task = await rig.start([call('pay')]);
  await task.approval();
  const { result: step, next } = await changeTask(rig.service.ledger, task.id, (tx) => tx.openStep);
  expect(next.do).toBe('wait');
  for (const hook of ['facts', 'preview', 'run', 'lookup', 'verify', 'compensate'])
    expect(() => assertMayRun(step, hook)).toThrow('confirm');
});
