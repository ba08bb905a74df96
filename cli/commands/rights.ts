import { percent } from '../../domain/percent.ts';
import { ROUTES } from '../../domain/routes.ts';
import type { AgentVersion, Grant } from '../../domain/views.ts';
import { brief, type Columns, details, toSeconds } from '../layout.ts';
import { command } from '../route-command.ts';

const { grants, agents, keys } = ROUTES;

function groundsOf({ demotedFrom, override, evidence }: Grant): string | undefined {
  if (demotedFrom) return `demoted from ${demotedFrom}`;
  if (override !== undefined) return brief(`override: ${override}`);
  return evidence && `${evidence.errors} errors in ${evidence.samples}, below ${percent(evidence.bound)}`;
}

export const grantCommands = [
  command(grants.add, { positional: ['agent', 'category', 'tier'] }),
  command(grants.list, {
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
  command(grants.revoke),
];

const columns: Columns<AgentVersion> = {
  agent: (version) => version.agent,
  active: (version) => (version.active ? 'yes' : 'no'),
  owner: (version) => version.owner,
  environment: (version) => version.environment,
  suspended: ({ suspended }) => suspended && brief(`by ${suspended.by}: ${suspended.reason}`),
  categories: ({ tools }) =>
    [...new Set(tools.filter((tool) => tool.effect !== 'read').map((tool) => tool.category))].join(', '),
};

export const agentCommands = [
  command(agents.list, { columns }),
  command(agents.activate, { columns }),
  command(agents.suspend, { columns }),
  command(agents.reinstate, { columns }),
];

export const keyCommands = [
  command(keys.create, {
    positional: ['subject'],
    view: (key) => [...details(key), '', 'Keep the key now: it cannot be shown again.'],
  }),
  command(keys.list, {
    columns: {
      id: (key) => key.id,
      roles: (key) => key.roles.join(','),
      agents: (key) => key.agents?.join(',') ?? 'all',
      created: (key) => toSeconds(key.createdAt),
      revoked: (key) => toSeconds(key.revokedAt),
      subject: (key) => key.subject,
    },
  }),
  command(keys.revoke),
];
