import type { Grant } from '../../domain/grants.ts';
import { grantRoutes } from '../../domain/grants.ts';
import { percent } from '../../domain/text.ts';
import { brief, toSeconds } from '../layout.ts';
import { command } from '../route-command.ts';

function groundsOf({ demotedFrom, override, evidence }: Grant): string | undefined {
  if (demotedFrom) return `demoted from ${demotedFrom}`;
  if (override !== undefined) return brief(`override: ${override}`);
  return evidence && `${evidence.errors} errors in ${evidence.samples}, below ${percent(evidence.bound)}`;
}

export const grantCommands = [
  command(grantRoutes.add, { positional: ['agent', 'category', 'tier'] }),
  command(grantRoutes.list, {
    columns: {
      id: (grant) => grant.id,
      status: (grant) => grant.status,
      agent: (grant) => grant.agent,
      useCase: (grant) => grant.useCase,
      category: (grant) => grant.category,
      tier: (grant) => grant.tier,
      maxAmount: (grant) => grant.maxAmount,
      expires: (grant) => toSeconds(grant.expiresAt),
      signedBy: (grant) => grant.signedBy,
      grounds: groundsOf,
    },
  }),
  command(grantRoutes.revoke),
];
