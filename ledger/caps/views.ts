import { sql } from 'kysely';
import type { CapUse } from '../../domain/caps.ts';
import type { Page } from '../../domain/route.ts';
import { splitAgentName } from '../../domain/words.ts';
import { type Cap, capsFor, capWindow } from '../../policies/caps.ts';
import type { Ledger } from '../ledger.ts';
import type { Scope } from '../paging.ts';
import type { Rights } from '../rights/rights.ts';
import { iso } from '../viewer.ts';

/** Counts the steps that the gateway counts. */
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
