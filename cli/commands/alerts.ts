import { alertRoutes } from '../../domain/alerts.ts';
import { toSeconds } from '../layout.ts';
import { command } from '../route-command.ts';

export const alertCommands = [
  command(alertRoutes.list, {
    columns: {
      id: (alert) => alert.id,
      kind: (alert) => alert.kind,
      agent: (alert) => alert.agent,
      task: (alert) => alert.taskId,
      raised: (alert) => toSeconds(alert.createdAt),
      acknowledgedBy: (alert) => alert.acknowledgedBy,
      message: (alert) => alert.message,
    },
  }),
  command(alertRoutes.acknowledge),
];
