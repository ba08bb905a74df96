import { z } from 'zod';
import { create, get, OVERSEERS, Paging, page, post, Reason, Time } from './route.ts';
import { AgentName, Name, Text, Tier } from './words.ts';

export const Grant = z.object({
  id: z.string(),
  status: z.enum(['active', 'expired', 'revoked']),
  agent: z.string(),
  fingerprint: z.string(),
  environment: z.string(),
  useCase: z.string(),
  category: z.string(),
  tier: Tier,
  maxAmount: z.number().optional(),
  expiresAt: Time.optional(),
  override: z.string().optional(),
  evidence: z
    .object({ samples: z.int(), errors: z.int(), bound: z.number() })
    .optional()
    .describe('What it was earned on.'),
  demotedFrom: Tier.optional().describe('Present if Palier lowered a grant to this one, on recent errors.'),
  keepTier: z.boolean().optional(),
  signedBy: z.string(),
  createdAt: Time,
  revokedBy: z.string().optional(),
});
export type Grant = z.infer<typeof Grant>;

export const AddGrant = z.strictObject({
  agent: AgentName,
  category: Name,
  tier: Tier,
  useCase: Name.optional(),
  maxAmount: z.number().nonnegative().optional(),
  expiresAt: z.iso.datetime({ offset: true }).optional(),
  override: Text.optional(),
  keepTier: z
    .boolean()
    .optional()
    .describe('For a rehearsal, with an override in development: errors do not lower it.'),
});
export type AddGrant = z.output<typeof AddGrant>;
export const ListGrants = Paging.extend({
  agent: AgentName.optional(),
  status: z.enum(['active', 'expired', 'revoked']).optional(),
});

// biome-ignore format: one route a line reads as the table that it is
export const grantRoutes = {
  add: create('/v1/grants', ['owner'], 'Sign a tier for one agent version, use case and category', AddGrant, Grant),
  list: get('/v1/grants', OVERSEERS, 'List grants, newest first', ListGrants, page(Grant)),
  revoke: post('/v1/grants/{id}/revoke', ['owner'], 'Revoke a grant', Reason, Grant),
};
