import { sessionRoutes } from '../../domain/sessions.ts';
import { brief, toSeconds } from '../layout.ts';
import { command } from '../route-command.ts';

export const sessionCommands = [
  command(sessionRoutes.link, {
    view: ({ url, subject, expiresAt }) => [url, '', `It signs in as ${subject}, once, until ${toSeconds(expiresAt)}.`],
  }),
  command(sessionRoutes.list, {
    columns: {
      id: (session) => session.id,
      roles: (session) => session.roles.join(','),
      key: (session) => session.keyId,
      expires: (session) => toSeconds(session.expiresAt),
      subject: (session) => session.subject,
      groups: (session) => brief(session.groups.join(',')),
    },
  }),
  command(sessionRoutes.revoke),
];
