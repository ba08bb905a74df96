import { notificationRoutes } from '../../domain/notifications.ts';
import { command } from '../route-command.ts';

export const notificationCommands = [
  command(notificationRoutes.list, {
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
  command(notificationRoutes.retry),
  command(notificationRoutes.test, {
    positional: ['channel'],
    view: ({ id, channel }) => [`${id} will be sent to ${channel}. "notification list" shows what comes of it.`],
  }),
];
