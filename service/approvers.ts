import { PalierError } from '../domain/errors.ts';
import { isAmong, namedApprovers } from '../ledger/approvals/named.ts';
import type { Rights } from '../ledger/rights/rights.ts';
import type { Caller } from './caller.ts';

/** Refuses a person whom the policy does not name as an approver of the category. No role is exempt. */
export function requireApproverOf(caller: Caller, rights: Rights, category: string): void {
  const named = namedApprovers(rights, category);
  if (!named || isAmong(named, caller)) return;
  const who = [...named.people, ...named.groups.map((group) => `the group ${group}`)];
  const listed = who.length > 10 ? `${who.slice(0, 10).join(', ')} and ${who.length - 10} more` : who.join(', ');
  const hint = named.groups.length > 0 && caller.keyId !== null ? ' A key is in no group: use OpenID Connect.' : '';
  throw new PalierError(
    'forbidden',
    `The policy leaves ${category} to ${listed}, and not to ${caller.subject}.${hint}`,
  );
}
