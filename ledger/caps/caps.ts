import { sql } from 'kysely';
import type { CapUse } from '../../domain/caps.ts';
import type { StepError } from '../../domain/decision.ts';
import type { Page } from '../../domain/route.ts';
import { splitAgentName } from '../../domain/words.ts';
import type { Cap } from '../../policies/caps.ts';
import { capBreach, capsFor, capWindow } from '../../policies/caps.ts';
import type { Policy } from '../../policies/policy.ts';
import type { Ledger } from '../ledger.ts';
import type { Rights } from '../rights/rights.ts';
import type { StepRow } from '../store/task-rows.ts';
import type { TaskChange } from '../tasks/change.ts';
import type { Scope } from '../viewer.ts';
import { iso } from '../viewer.ts';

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

/** How much of a cap is used, over the same steps as `usage`. */
async function useOf(ledger: Ledger, identity: string, tool: string, cap: Cap): Promise<CapUse> {
  const { db } = ledger.store;
  const { startMs, endMs } = capWindow(cap, ledger.now());
  const totals = db
    .selectFrom('steps')
    .select(({ fn }) => [fn.countAll<number>().as('calls'), fn.sum<number | null>('amount').as('amount')])
    .where(sql<boolean>`replace(identities, ${` ${identity} `}, '') <> identities`)
    .where('tool', '=', tool)
    .where('claimedAt', '>=', startMs)
    .where('cap', 'in', ['reserved', 'posted'])
    .$if(cap.per === 'resource', (query) => query.groupBy('resourceDigest'));
  const used = await db
    .selectFrom(totals.as('totals'))
    .select(({ fn }) => [fn.max<number | null>('calls').as('calls'), fn.max<number | null>('amount').as('amount')])
    .executeTakeFirstOrThrow();
  const { id, window, per, calls, amount } = cap;
  return {
    ...{ id, identity, tool, window, per, calls, amount },
    usedCalls: used.calls ?? 0,
    usedAmount: Number((used.amount ?? 0).toFixed(6)),
    resetsAt: iso(endMs),
  };
}

/** What its descendants call counts toward an identity's caps too. */
function toolsReachedBy(rights: Rights, identity: string): Set<string> {
  const reach = rights.withDescendants(rights.versions(identity));
  return new Set(reach.flatMap(({ tools }) => tools.map(({ name }) => name)));
}

export async function listCaps(ledger: Ledger, scope: Scope, agent: string | undefined): Promise<Page<CapUse>> {
  const rights = await ledger.rights.read(ledger.store.db);
  if (agent !== undefined) rights.require(agent);
  const named = agent === undefined ? rights.agents.map(({ identity }) => identity) : [splitAgentName(agent).identity];
  const policy = rights.policy?.compiled ?? { caps: [] };
  const items: CapUse[] = [];
  for (const identity of new Set(named.filter((name) => scope.identities?.includes(name) ?? true))) {
    for (const tool of toolsReachedBy(rights, identity))
      for (const cap of capsFor(policy, identity, tool)) items.push(await useOf(ledger, identity, tool, cap));
  }
  return { items, next: null };
}
