import { PalierError } from '../../domain/errors.ts';
import type { AddGrant } from '../../domain/grants.ts';
import { newId } from '../../domain/ids.ts';
import type { AgentManifest } from '../../domain/manifest.ts';
import { agentName } from '../../domain/words.ts';
import { writesOf } from '../evidence/promotion.ts';
import type { Rights } from '../rights/rights.ts';
import { maskedReason, type RightsChange } from '../rights/transaction.ts';
import type { GrantRow } from '../store/tables.ts';
import { useCaseOf } from '../tasks/create.ts';
import { groundsFor } from './grounds.ts';

type Terms = Omit<GrantRow, keyof AgentManifest | 'id' | 'signedBy' | 'createdAt' | 'revokedBy'>;

export function requireCategory(rights: Rights, agent: AgentManifest, category: string): void {
  const categories = new Set(writesOf(rights, agent).map((tool) => tool.category));
  if (categories.has(category)) return;
  const known = categories.size > 0 ? `It has: ${[...categories].join(', ')}.` : 'It only reads.';
  throw new PalierError('unknown_category', `${agentName(agent)} has no write in the category ${category}. ${known}`);
}

/** Replaces the grant that stood for the same version, use case and category. */
export async function storeGrant(
  { tx, actor, now }: RightsChange,
  { fingerprint, identity, version, environment }: AgentManifest,
  terms: Terms,
): Promise<GrantRow & { replaces: string | undefined }> {
  const replaced = await tx
    .updateTable('grants')
    .set({ revokedBy: actor.subject })
    .where((where) => where.and({ fingerprint, useCase: terms.useCase, category: terms.category }))
    .where('revokedBy', 'is', null)
    .returning('id')
    .executeTakeFirst();
  const signed = { id: newId('grant'), signedBy: actor.subject, createdAt: now, revokedBy: null };
  const grant: GrantRow = { ...signed, fingerprint, identity, version, environment, ...terms };
  await tx.insertInto('grants').values(grant).execute();
  return { ...grant, replaces: replaced?.id };
}

/** Signs a tier. This is the only way up, and it takes a person. */
export async function addGrant(change: RightsChange, request: AddGrant): Promise<GrantRow> {
  const agent = change.rights.require(request.agent);
  const { category, tier, maxAmount = null, keepTier } = request;
  const useCase = useCaseOf(agent, request.useCase);
  requireCategory(change.rights, agent, category);
  const expiresAt = request.expiresAt === undefined ? null : Date.parse(request.expiresAt);
  if (expiresAt !== null && expiresAt <= change.now)
    throw new PalierError('invalid_request', 'expiresAt: is in the past.');
  if (keepTier && (request.override === undefined || agent.environment !== 'development'))
    throw new PalierError('invalid_request', 'keepTier: is only for an override in the environment development.');

  const { evidence, override } = await groundsFor(change, agent, { ...request, useCase });
  const standing = change.rights.standingGrant(agent, useCase, category);
  // Signing the same tier anew wipes none of the errors that it has run up.
  const watchedFrom = standing?.tier === tier ? standing.watchedFrom : change.now;
  const terms = { useCase, category, tier, maxAmount, override };
  const grant = await storeGrant(change, agent, {
    ...terms,
    expiresAt,
    evidence,
    watchedFrom,
    demotedFrom: null,
    keepTier: keepTier ? 1 : 0,
  });
  const data = { grantId: grant.id, agent: agentName(agent), fingerprint: agent.fingerprint, replaces: grant.replaces };
  const grounds = { evidence: evidence === null ? undefined : JSON.parse(evidence), keepTier };
  change.note('grant.added', { ...data, ...terms, ...grounds, expiresAt: request.expiresAt });
  return grant;
}

export async function revokeGrant(
  change: RightsChange,
  grant: GrantRow,
  reason: string | undefined,
): Promise<GrantRow> {
  if (grant.revokedBy !== null) {
    const successor = change.rights.grantFor(
      change.rights.agent(grant.fingerprint),
      grant.useCase,
      grant.category,
      change.now,
    );
    if (!successor) return grant;
    throw new PalierError(
      'wrong_status',
      `The grant ${grant.id} is no longer the one in force: ${successor.id} is, at the tier ${successor.tier}. Revoke that.`,
    );
  }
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
