import { PalierError } from '../domain/errors.ts';
import type { AgentManifest } from '../domain/manifest.ts';
import type { NamedRoute } from '../domain/routes.ts';
import { agentName, type Role } from '../domain/words.ts';
import type { Actor } from '../ledger/actor.ts';
import { keyView } from '../ledger/grants/views.ts';
import { findKey } from '../ledger/keys/keys.ts';
import type { Ledger } from '../ledger/ledger.ts';
import type { Scope } from '../ledger/paging.ts';

/** Who is asking, and with what roles over which agents. */
export interface Caller extends Actor, Scope {
  roles: readonly Role[];
  /** Set if a browser's cookie stood in for a key. */
  sessionId?: string;
  /** The server's address as the caller knows it, if the request came over HTTP. */
  origin?: string;
}

export async function authenticate(ledger: Ledger, key: string | undefined): Promise<Caller> {
  if (!key) throw new PalierError('unauthenticated', 'Send an API key, as "Authorization: Bearer KEY".');
  const row = await findKey(ledger, key);
  if (!row || row.revokedAt !== null)
    throw new PalierError('unauthenticated', 'The API key is unknown, or was revoked.');
  const { id, subject, roles, agents } = keyView(row);
  return { subject, keyId: id, roles, identities: agents };
}

export function hasRole(caller: Caller, role: Role): boolean {
  return caller.roles.includes(role) || caller.roles.includes('admin');
}

/** The roles that open a route. An admin has every role of a person, and is no agent. */
export function rolesOpening({ roles }: NamedRoute): readonly Role[] {
  return roles.length === 1 && roles[0] === 'agent' ? roles : [...roles, 'admin'];
}

export function requireRole(caller: Caller, route: NamedRoute): void {
  const roles = rolesOpening(route);
  if (roles.some((role) => caller.roles.includes(role))) return;
  const hint = roles.includes('admin') ? '' : ' "palier outside key" creates a key that has it.';
  throw new PalierError(
    'forbidden',
    `${route.noun}.${route.verb} needs the role ${roles.join(' or ')}, which ${caller.subject} lacks.${hint}`,
  );
}

export function requireInScope(caller: Caller, identity: string): void {
  if (caller.identities?.includes(identity) ?? true) return;
  throw new PalierError('forbidden', `This key is only for the agents ${caller.identities?.join(', ')}.`);
}

export function owns(caller: Caller, agent: AgentManifest): boolean {
  const isOwner = caller.roles.includes('owner') && agent.owner === caller.subject;
  return caller.roles.includes('admin') || (isOwner && (caller.identities?.includes(agent.identity) ?? true));
}

export function requireOwner(caller: Caller, agent: AgentManifest): void {
  if (owns(caller, agent)) return;
  requireInScope(caller, agent.identity);
  throw new PalierError('forbidden', `Only ${agent.owner}, who owns ${agentName(agent)}, or an admin may do this.`);
}
