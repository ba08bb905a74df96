import { type OutsideCall, outsideRoutes } from '../../domain/outside.ts';
import { brief, details, table, toSeconds } from '../layout.ts';
import { command } from '../route-command.ts';

const failure = ({ pending, error }: OutsideCall): string | false =>
  !pending && error !== undefined && `The call ended with ${error.code}.`;

export const outsideCommands = [
  command(outsideRoutes.key, {
    positional: ['agent', 'subject'],
    view: (key) => [...details(key), '', 'Keep the key now: it cannot be shown again.'],
  }),
  command(outsideRoutes.keys, {
    columns: {
      id: (key) => key.id,
      agent: (key) => key.agent,
      useCase: (key) => key.useCase,
      task: (key) => key.taskId,
      created: (key) => toSeconds(key.createdAt),
      revoked: (key) => toSeconds(key.revokedAt),
      subject: (key) => key.subject,
    },
  }),
  command(outsideRoutes.tools, {
    view: ({ tools, ...terms }) => [
      ...details(terms),
      '',
      ...table(tools, {
        tool: (tool) => tool.name,
        effect: (tool) => tool.effect,
        description: (tool) => brief(tool.description),
      }),
    ],
  }),
  command(outsideRoutes.call, { positional: ['tool', 'input'], failure }),
  command(outsideRoutes.status, { failure }),
  command(outsideRoutes.withdraw, {}),
  command(outsideRoutes.end, { positional: ['session'] }),
];
