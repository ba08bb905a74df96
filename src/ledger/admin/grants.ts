import { PalierError } from '../../domain/errors.ts';
import { newId } from '../../domain/ids.ts';
import type { AgentManifest } from '../../domain/manifest.ts';
import type { AddGrant } from '../../domain/requests.ts';
import { agentName } from '../../domain/words.ts';
import type { GrantRow } from '../../store/tables.ts';
import type { Rights } from '../rights.ts';
import { useCaseOf } from '../task/create.ts';
import { maskedReason, type RightsChange } from './transaction.ts';

/** An agent needs a grant for what its descendants write, since their rights are never wider than its own. */
function requireCategory(rights: Rights, agent: AgentManifest, category: string): void {
  const reach = new Set<AgentManifest>([agent]);
  for (const { tools } of reach) {
    for (const name of tools.flatMap((tool) => tool.builtIn?.agents ?? []))
      for (const child of rights.versions(name)) reach.add(child);
  }
  const categories = new Set(
    [...reach].flatMap(({ tools }) => tools.filter(({ effect }) => effect !== 'read').map((tool) => tool.category)),
  );
  if (categories.has(category)) return;
  const known = categories.size > 0 ? `It has: ${[...categories].join(', ')}.` : 'It only reads.';
  throw new PalierError('unknown_category', `${agentName(agent)} has no write in the category ${category}. ${known}`);
}

function requireGrounds(agent: AgentManifest, { tier, override }: AddGrant): void {
  if (tier !== 'shadow' && override === undefined) {
    throw new PalierError(
      'evidence_required',
      `There is no evidence for the tier ${tier}. Give an override, with your reason.`,
    );
  }
  if (tier === 'auto' && agent.environment !== 'development') {
    throw new PalierError(
      'evidence_required',
      `An override reaches auto only in the environment development, and ${agentName(agent)} is in ${agent.environment}.`,
    );
  }
}

/** Signs a tier. It replaces the grant that stood for the same version, use case and category. */
export async function addGrant(change: RightsChange, request: AddGrant): Promise<GrantRow> {
  const { tx, actor, now } = change;
  const agent = change.rights.require(request.agent);
  const { fingerprint, identity, version, environment } = agent;
  const { category, tier } = request;
  const useCase = useCaseOf(agent, request.useCase);
  requireCategory(change.rights, agent, category);
  requireGrounds(agent, request);
  const expiresAt = request.expiresAt === undefined ? null : Date.parse(request.expiresAt);
  if (expiresAt !== null && expiresAt <= now) throw new PalierError('invalid_request', 'expiresAt: is in the past.');

  const replaced = await tx
    .updateTable('grants')
    .set({ revokedBy: actor.subject })
    .where((where) => where.and({ fingerprint, useCase, category }))
    .where('revokedBy', 'is', null)
    .returning('id')
    .executeTakeFirst();
  const terms = {
    useCase,
    category,
    tier,
    maxAmount: request.maxAmount ?? null,
    override: maskedReason(request.override) ?? null,
  };
  const signed = { id: newId('grant'), signedBy: actor.subject, createdAt: now, revokedBy: null };
  const grant: GrantRow = { ...signed, fingerprint, identity, version, environment, ...terms, expiresAt };
  await tx.insertInto('grants').values(grant).execute();
  const data = { grantId: grant.id, agent: agentName(agent), fingerprint, replaces: replaced?.id };
  change.note('grant.added', { ...data, ...terms, expiresAt: request.expiresAt });
  return grant;
}

export async function revokeGrant(
  change: RightsChange,
  grant: GrantRow,
  reason: string | undefined,
): Promise<GrantRow> {
  if (grant.revokedBy !== null) return grant;
  const revokedBy = change.actor.subject;
  await change.tx.updateTable('grants').set({ revokedBy }).where('id', '=', grant.id).execute();
  change.note('grant.revoked', {
    grantId: grant.id,
    agent: agentName(grant),
    category: grant.category,
    reason: maskedReason(reason),
  });
  return { ...grant, revokedBy };
}
