import { sql } from 'kysely';
import type { StepError } from '../../domain/decision.ts';
import { type Cap, capBreach, capsFor, capWindow } from '../../policies/caps.ts';
import type { Policy } from '../../policies/policy.ts';
import type { StepRow } from '../store/tables.ts';
import type { TaskChange } from '../tasks/change.ts';

/** What other steps have used. There is no upper bound in time, so a worker whose clock is behind misses none. */
async function usage(
  { tx, now }: TaskChange,
  step: StepRow,
  identity: string,
  cap: Cap,
): Promise<{ calls: number; amount: number }> {
  const used = await tx
    .selectFrom('steps')
    .select(({ fn }) => [fn.countAll<number>().as('calls'), fn.sum<number | null>('amount').as('amount')])
    .where(sql<boolean>`replace(identities, ${` ${identity} `}, '') <> identities`)
    .where('tool', '=', step.tool)
    .where('claimedAt', '>=', capWindow(cap, now).startMs)
    .where('cap', 'in', ['reserved', 'posted'])
    .where('id', '!=', step.id)
    .$if(cap.per === 'resource', (query) =>
      query.where('resourceDigest', step.resourceDigest ? '=' : 'is', step.resourceDigest),
    )
    .executeTakeFirstOrThrow();
  return { calls: used.calls, amount: used.amount ?? 0 };
}

/**
 * The denial if this call would exceed a cap. The lock lasts until the transaction ends, so a claim that passes has
 * reserved its place before the next one counts.
 */
export async function capDenial(change: TaskChange, step: StepRow, policy: Policy): Promise<StepError | undefined> {
  const caps = step.identities
    .trim()
    .split(' ')
    .flatMap((identity) => capsFor(policy, identity, step.tool).map((cap) => ({ identity, cap })));
  // A write whose outcome is unknown keeps the place that it reserved.
  if (caps.length === 0 || step.status === 'unknown') return undefined;
  await change.ledger.store.engine.lock(change.tx, `cap:${step.tool}`, 'exclusive');
  for (const { identity, cap } of caps) {
    const message = capBreach(cap, await usage(change, step, identity, cap), step.amount ?? undefined);
    if (message) return { code: 'cap_exceeded', message, rule: cap.id };
  }
  return undefined;
}

/** A step holds one place however often it is sent. It counts in the window in which it may have happened. */
export function reserveCap(change: TaskChange, step: StepRow): void {
  step.cap = step.effect === 'read' ? 'posted' : 'reserved';
  step.claimedAt = change.now;
}
