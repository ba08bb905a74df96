import { PalierError } from '../../domain/errors.ts';
import type { AddGrant } from '../../domain/grants.ts';
import type { AgentManifest } from '../../domain/manifest.ts';
import { percent } from '../../domain/text.ts';
import { agentName } from '../../domain/words.ts';
import { type EarnedTier, isAbove, termsMissingForAuto, tierAbove } from '../../policies/promotion.ts';
import { caseStandingOf } from '../agents/certification.ts';
import { capObstacle, casesObstacle, prospectOf, writesOf } from '../evidence/promotion.ts';
import { maskedReason, type RightsChange } from '../rights/transaction.ts';
import type { GrantRow } from '../store/tables.ts';

export type Grounds = Pick<GrantRow, 'evidence' | 'override'>;
type Asked = AddGrant & { useCase: string };

function lacking(message: string): PalierError {
  return new PalierError('evidence_required', message);
}

function overridden(agent: AgentManifest, { tier, override }: Asked): Grounds {
  if (tier === 'auto' && agent.environment !== 'development') {
    throw lacking(
      `An override reaches auto only in the environment development, and ${agentName(agent)} is in ${agent.environment}.`,
    );
  }
  return { evidence: null, override: maskedReason(override) ?? null };
}

async function earned(change: RightsChange, agent: AgentManifest, asked: Asked, tier: EarnedTier): Promise<Grounds> {
  const { tx, rights } = change;
  const { useCase, category } = asked;
  // A grant that has expired is renewed, and need not be climbed to again.
  const held = rights.standingGrant(agent, useCase, category)?.tier ?? 'shadow';
  const next = tierAbove(held);
  if (next && isAbove(tier, next))
    throw lacking(
      `${agentName(agent)} is at ${held} in ${category}, and tiers are climbed one at a time. Next is ${next}.`,
    );

  const { samples, errors, bound, ...prospect } = await prospectOf(tx, rights, agent, { useCase, category, tier });
  const tools = writesOf(rights, agent).filter((tool) => tool.category === category);
  const missing = [...prospect.obstacles, ...(tier === 'auto' ? termsMissingForAuto(tools, asked) : [])];
  if (prospect.cleanSamplesNeeded > 0) {
    missing.unshift(
      `The tier ${tier} needs an error rate shown to be below ${percent(prospect.maxErrorRate)}. ${agentName(agent)} has ${errors} errors in ${samples} samples that count in ${category}, and needs ${prospect.cleanSamplesNeeded} more clean ones.`,
    );
    if (tier !== 'auto' || agent.environment === 'development') missing.push('Or give an override, with your reason.');
  }
  if (missing.length > 0) throw lacking(missing.join(' '));
  return { evidence: JSON.stringify({ samples, errors, bound }), override: null };
}

/** Whether a grant gives nothing that the one in force does not. */
function narrows(asked: Asked, current: GrantRow): boolean {
  const expiresAt = asked.expiresAt === undefined ? Infinity : Date.parse(asked.expiresAt);
  const isBounded = (asked.maxAmount ?? Infinity) <= (current.maxAmount ?? Infinity);
  if (asked.tier === current.tier) return isBounded && expiresAt <= (current.expiresAt ?? Infinity);
  return isAbove(current.tier, asked.tier);
}

/** What a grant rests on: evidence, a stated reason, or a wider grant that it replaces. Throws if nothing bears it. */
export async function groundsFor(change: RightsChange, agent: AgentManifest, asked: Asked): Promise<Grounds> {
  const { tx, rights, now } = change;
  const { tier, useCase, category, override } = asked;
  if (tier === 'shadow') return overridden(agent, asked);
  const current = rights.grantFor(agent, useCase, category, now);
  // Taking autonomy away never needs grounds.
  if (override === undefined && current && narrows(asked, current))
    return { evidence: current.evidence, override: current.override };

  const capped = capObstacle(rights, category, tier);
  if (capped) throw new PalierError('forbidden', capped);
  const uncertified = casesObstacle(agent, await caseStandingOf(tx, agent));
  if (uncertified) throw new PalierError('certification_required', uncertified);
  return override === undefined ? earned(change, agent, asked, tier) : overridden(agent, asked);
}
