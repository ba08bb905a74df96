import { ROUTES } from '../../domain/routes.ts';
import { brief, toSeconds } from '../layout.ts';
import { command, type Noun } from '../route-command.ts';

const { sessions } = ROUTES;

const sessionCommands = [
  command(sessions.link, {
    view: ({ url, subject, expiresAt }) => [url, '', `It signs in as ${subject}, once, until ${toSeconds(expiresAt)}.`],
  }),
  command(sessions.list, {
    columns: {
      id: (session) => session.id,
      roles: (session) => session.roles.join(','),
      key: (session) => session.keyId,
      expires: (session) => toSeconds(session.expiresAt),
      subject: (session) => session.subject,
      groups: (session) => brief(session.groups.join(',')),
    },
  }),
  command(sessions.revoke),
];

export const PEOPLE_NOUNS: Noun[] = [['Sign in to the console, and see who has', sessionCommands]];
