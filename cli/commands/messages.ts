import { messageRoutes } from '../../domain/messages.ts';
import { brief, toSeconds } from '../layout.ts';
import { command } from '../route-command.ts';

export const messageCommands = [
  command(messageRoutes.list, {
    columns: {
      id: (mail) => mail.id,
      status: (mail) => mail.status,
      from: (mail) => mail.from,
      to: (mail) => mail.to,
      sent: (mail) => toSeconds(mail.sentAt),
      reason: (mail) => mail.reason,
      message: (mail) => brief(mail.message),
    },
  }),
];
