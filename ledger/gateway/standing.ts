import { agentName, type Tier } from '../../domain/words.ts';
import { autonomyTerms, isAbove, lowerOf } from '../../policies/promotion.ts';
import type { StepRow } from '../store/tables.ts';
import type { TaskChange } from '../tasks/change.ts';

/** The tier and the bound that a write has. */
export interface Standing {
  tier: Tier;
  maxAmount: number | undefined;
  grantId: string | undefined;
  /** The ancestor whose tier is lower than the agent's own. */
  limitedBy?: string;
  isRehearsal: boolean;
}

/** A child's tier and bound are never above an ancestor's, and no tier is above the policy's cap on its category. */
export function standingOf({ rights, task, principals, now }: TaskChange, step: StepRow): Standing {
  const category = String(step.category);
  const grantOf = (fingerprint: string, useCase: string) =>
    rights.grantFor(rights.agent(fingerprint), useCase, category, now);
  const own = task.inShadow ? undefined : grantOf(step.fingerprint, task.useCase);
  const standing: Standing = {
    tier: own?.tier ?? 'shadow',
    maxAmount: own?.maxAmount ?? undefined,
    grantId: own?.id,
    isRehearsal: own?.keepTier === 1,
  };
  for (const ancestor of principals) {
    const { tier = 'shadow', maxAmount = null } = grantOf(ancestor.fingerprint, ancestor.useCase) ?? {};
    if (maxAmount !== null) standing.maxAmount = Math.min(maxAmount, standing.maxAmount ?? maxAmount);
    if (!isAbove(standing.tier, tier)) continue;
    standing.tier = tier;
    standing.limitedBy = agentName(ancestor);
  }
  standing.tier = lowerOf(standing.tier, autonomyTerms(rights.policy?.compiled, category).maxTier);
  // These are no part of the fingerprint, so a deploy can have taken away what an earned grant was signed on.
  const { hasVerify, hasAmount } = rights.tool(step);
  const isUnfit = own?.override === null && (!hasVerify || (hasAmount && own.maxAmount === null));
  if (standing.tier === 'auto' && isUnfit) standing.tier = 'approval';
  // A reviewer who applies a draft answers for it as an approver does, as long as the agent may still draft.
  if (task.applies !== null && standing.tier !== 'shadow') standing.tier = 'approval';
  return standing;
}
