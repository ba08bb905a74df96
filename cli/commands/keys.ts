import { keyRoutes } from '../../domain/keys.ts';
import { details, toSeconds } from '../layout.ts';
import { command } from '../route-command.ts';

export const keyCommands = [
  command(keyRoutes.create, {
    positional: ['subject'],
    view: (key) => [...details(key), '', 'Keep the key now: it cannot be shown again.'],
  }),
  command(keyRoutes.list, {
    columns: {
      id: (key) => key.id,
      roles: (key) => key.roles.join(','),
      agents: (key) => key.agents?.join(',') ?? 'all',
      created: (key) => toSeconds(key.createdAt),
      revoked: (key) => toSeconds(key.revokedAt),
      subject: (key) => key.subject,
    },
  }),
  command(keyRoutes.revoke),
];
