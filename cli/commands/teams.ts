import { teamRoutes } from '../../domain/teams.ts';
import { toSeconds } from '../layout.ts';
import { command } from '../route-command.ts';

export const teamCommands = [
  command(teamRoutes.show, {
    columns: {
      id: (task) => task.id,
      status: (task) => task.status,
      agent: (task) => task.agent,
      parent: (task) => task.parentId,
      woken: (task) => toSeconds(task.wokenAt),
      after: (task) => task.after.join(', '),
    },
  }),
];
