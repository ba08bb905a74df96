import { OUTSIDE_ROUTES, type OutsideCall } from '../../domain/outside.ts';
import { brief, details, table, toSeconds } from '../layout.ts';
import { command, type Noun } from '../route-command.ts';

const { outside } = OUTSIDE_ROUTES;

const failure = ({ pending, error }: OutsideCall): string | false =>
  !pending && error !== undefined && `The call ended with ${error.code}.`;

const outsideCommands = [
  command(outside.key, {
    positional: ['agent', 'subject'],
    view: (key) => [...details(key), '', 'Keep the key now: it cannot be shown again.'],
  }),
  command(outside.keys, {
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
  command(outside.tools, {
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
  command(outside.call, { positional: ['tool', 'input'], failure }),
  command(outside.status, { failure }),
];

export const OUTSIDE_NOUNS: Noun[] = [['Give keys to outside agents, and call tools as one', outsideCommands]];
