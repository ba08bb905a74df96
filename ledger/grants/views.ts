import type { AgentVersion } from '../../domain/agents.ts';
import type { Grant } from '../../domain/grants.ts';
import type { Key } from '../../domain/keys.ts';
import type { ActivePolicy } from '../../domain/policy.ts';
import type { Page, Paging } from '../../domain/route.ts';
import { agentName, splitAgentName } from '../../domain/words.ts';
import type { Ledger } from '../ledger.ts';
import { fetchPage, type Scope } from '../paging.ts';
import type { RegisteredAgent, Rights } from '../rights/rights.ts';
import type { GrantRow, KeyRow, PolicyRow } from '../store/tables.ts';
import { iso, isoOrAbsent } from '../viewer.ts';

export function agentView(rights: Rights, agent: RegisteredAgent): AgentVersion {
  const { identity, version, fingerprint, owner, environment, useCases } = agent;
  const suspension = rights.suspensionOf(agent);
  return {
    ...{ agent: agentName(agent), identity, version, fingerprint, owner, environment, useCases },
    active: agent.isActive,
    suspended: suspension && { by: suspension.suspendedBy, reason: suspension.reason, at: iso(suspension.suspendedAt) },
    tools: agent.tools.map(({ name, description, effect, category, inputSchema }) => ({
      name,
      description,
      effect,
      category,
      inputSchema,
    })),
    registeredAt: iso(agent.registeredAt),
  };
}

export function listAgents(rights: Rights, { identities }: Scope, { limit, cursor }: Paging): Page<AgentVersion> {
  const agents = rights.agents.filter(
    (agent) => agent.position > Number(cursor ?? 0) && (identities?.includes(agent.identity) ?? true),
  );
  const items = agents.slice(0, limit).map((agent) => agentView(rights, agent));
  return { items, next: agents.length > limit ? String(agents[limit - 1]?.position) : null };
}

export function grantView(grant: GrantRow, now: number): Grant {
  const { id, fingerprint, environment, useCase, category, tier, signedBy } = grant;
  const standing = now < (grant.expiresAt ?? Infinity) ? 'active' : 'expired';
  return {
    ...{ id, agent: agentName(grant), fingerprint, environment, useCase, category, tier, signedBy },
    status: grant.revokedBy === null ? standing : 'revoked',
    maxAmount: grant.maxAmount ?? undefined,
    expiresAt: isoOrAbsent(grant.expiresAt),
    override: grant.override ?? undefined,
    evidence: grant.evidence === null ? undefined : JSON.parse(grant.evidence),
    demotedFrom: grant.demotedFrom ?? undefined,
    keepTier: grant.keepTier === 1 || undefined,
    createdAt: iso(grant.createdAt),
    revokedBy: grant.revokedBy ?? undefined,
  };
}

export interface GrantFilter extends Paging {
  agent?: string | undefined;
  status?: Grant['status'] | undefined;
}

export async function listGrants(ledger: Ledger, { identities }: Scope, filter: GrantFilter): Promise<Page<Grant>> {
  const { agent, status } = filter;
  const now = ledger.now();
  const query = ledger.store.db
    .selectFrom('grants')
    .selectAll()
    .where((where) => where.and(agent === undefined ? {} : splitAgentName(agent)))
    .$if(identities !== undefined, (all) => all.where('identity', 'in', identities ?? []))
    .$if(status !== undefined, (all) => all.where('revokedBy', status === 'revoked' ? 'is not' : 'is', null))
    .$if(status === 'expired', (all) => all.where('expiresAt', '<=', now))
    .$if(status === 'active', (all) => all.where((where) => where('expiresAt', 'is', null).or('expiresAt', '>', now)));
  const { items, next } = await fetchPage(query, 'grants', 'desc', filter);
  return { items: items.map((grant) => grantView(grant, now)), next };
}

export function keyView(key: KeyRow): Key {
  return {
    id: key.id,
    subject: key.subject,
    roles: JSON.parse(key.roles),
    agents: key.agents === null ? undefined : JSON.parse(key.agents),
    createdAt: iso(key.createdAt),
    revokedAt: isoOrAbsent(key.revokedAt),
  };
}

export async function listKeys({ store }: Ledger, paging: Paging): Promise<Page<Key>> {
  const { items, next } = await fetchPage(store.db.selectFrom('apiKeys').selectAll(), 'apiKeys', 'asc', paging);
  return { items: items.map(keyView), next };
}

export function policyView({ digest, file, source, appliedBy, appliedAt }: PolicyRow): ActivePolicy {
  return { digest, file, source, appliedBy, appliedAt: iso(appliedAt) };
}
