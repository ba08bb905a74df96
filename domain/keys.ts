import { z } from 'zod';
import { LIMITS } from './limits.ts';
import { ADMIN, create, get, Paging, page, post, Reason, Time } from './route.ts';
import { Name, Role, Subject } from './words.ts';

export const Key = z.object({
  id: z.string(),
  subject: z.string(),
  roles: z.array(Role),
  agents: z.array(z.string()).optional(),
  createdAt: Time,
  revokedAt: Time.optional(),
});
export type Key = z.infer<typeof Key>;

export const CreateKey = z.strictObject({
  subject: Subject,
  roles: z.array(Role).min(1).max(Role.options.length),
  agents: z.array(Name).min(1).max(LIMITS.pageSize).optional(),
});
export type CreateKey = z.output<typeof CreateKey>;
export const RevokeKey = Reason.extend({
  keep: z.boolean().optional().describe('For a routine rotation: the tasks and votes made with the key stand.'),
});

// biome-ignore format: one route a line reads as the table that it is
export const keyRoutes = {
  create: create('/v1/keys', ADMIN, 'Create an API key, shown once', CreateKey, Key.extend({ key: z.string() })),
  list: get('/v1/keys', ['auditor'], 'List API keys', Paging, page(Key)),
  revoke: post('/v1/keys/{id}/revoke', ADMIN, 'Revoke a key, hold its tasks and void its votes', RevokeKey, Key),
};
