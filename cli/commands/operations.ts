import { ROUTES } from '../../domain/routes.ts';
import { brief, toSeconds } from '../layout.ts';
import { command } from '../route-command.ts';

const { operations, alerts } = ROUTES;

export const operationCommands = [
  command(operations.list, {
    columns: {
      id: (operation) => operation.id,
      status: (operation) => operation.status,
      step: (operation) => operation.stepStatus,
      task: (operation) => operation.taskId,
      tool: (operation) => operation.tool,
      attempts: (operation) => operation.attempts,
      input: (operation) => brief(JSON.stringify(operation.input)),
    },
  }),
  command(operations.show),
  command(operations.undo),
  command(operations.resolve, { positional: ['outcome'] }),
];

export const alertCommands = [
  command(alerts.list, {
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
  command(alerts.acknowledge),
];
