import { callRoutes } from '../../domain/calls.ts';
import { command } from '../route-command.ts';

export const callCommands = [
  command(callRoutes.start, { positional: ['tool', 'input'] }),
  command(callRoutes.show),
  command(callRoutes.undo),
];
