import { ROUTES } from '../../domain/routes.ts';
import { brief, toSeconds } from '../layout.ts';
import { command, type Noun } from '../route-command.ts';

const { sessions, notifications } = ROUTES;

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

const notificationCommands = [
  command(notifications.list, {
    columns: {
      id: (notification) => notification.id,
      status: (notification) => notification.status,
      channel: (notification) => notification.channel,
      event: (notification) => notification.event,
      attempts: (notification) => notification.attempts,
      error: (notification) => notification.error,
      task: (notification) => notification.taskId,
    },
  }),
  command(notifications.retry),
  command(notifications.test, {
    positional: ['channel'],
    view: ({ id, channel }) => [`${id} will be sent to ${channel}. "notification list" shows what comes of it.`],
  }),
];

export const PEOPLE_NOUNS: Noun[] = [
  ['See, repeat and test what is sent to webhooks and Slack', notificationCommands],
  ['Sign in to the console, and see who has', sessionCommands],
];
