import type { AgentManifest, ToolManifest } from '../../domain/manifest.ts';
import { agentName } from '../../domain/words.ts';
import { autonomyTerms, type EarnedTier, isAbove, obstaclesToAuto } from '../../policies/promotion.ts';
import { type CaseStanding, caseStandingOf } from '../agents/certification.ts';
import type { Rights } from '../rights/rights.ts';
import type { Db } from '../store/engine.ts';
import { recordOf, type TrackRecord } from './record-of.ts';

/** An agent's writes and its descendants', for which it needs grants too, since their rights are never wider than its own. */
export function writesOf(rights: Rights, agent: AgentManifest): ToolManifest[] {
  return rights.withDescendants([agent]).flatMap(({ tools }) => tools.filter(({ effect }) => effect !== 'read'));
}

export function capObstacle(rights: Rights, category: string, tier: EarnedTier): string | undefined {
  const { maxTier } = autonomyTerms(rights.policy?.compiled, category);
  return isAbove(tier, maxTier) ? `The policy caps the category ${category} at the tier ${maxTier}.` : undefined;
}

export function casesObstacle(agent: AgentManifest, cases: CaseStanding): string | undefined {
  if (cases === 'undeclared' || cases === 'passed') return undefined;
  const name = agentName(agent);
  return `${name} has ${cases === 'failed' ? 'failed' : 'not passed'} its critical cases. Run "palier agent certify ${name}".`;
}

export interface Prospect extends TrackRecord {
  maxErrorRate: number;
  obstacles: string[];
}

/** All that decides whether a version can earn a tier. `agent evidence` shows it, and `grant add` obeys it. */
export async function prospectOf(
  db: Db,
  rights: Rights,
  agent: AgentManifest,
  { useCase, category, tier }: { useCase: string; category: string; tier: EarnedTier },
): Promise<Prospect> {
  const maxErrorRate = autonomyTerms(rights.policy?.compiled, category).maxErrorRate[tier];
  const cases = await caseStandingOf(db, agent);
  const tools = writesOf(rights, agent).filter((tool) => tool.category === category);
  const obstacles = [
    capObstacle(rights, category, tier),
    casesObstacle(agent, cases),
    ...(tier === 'auto' ? obstaclesToAuto(tools, cases !== 'undeclared') : []),
  ].filter((obstacle) => obstacle !== undefined);
  return { ...(await recordOf(db, { ...agent, useCase, category }, tier, maxErrorRate)), maxErrorRate, obstacles };
}
