import { ROUTES } from '../../domain/routes.ts';
import { brief, details, toSeconds } from '../layout.ts';
import { command, type Noun } from '../route-command.ts';

const { inbox, teams, caps } = ROUTES;

const outOf = (used: number, limit: number | undefined) => (limit === undefined ? used : `${used} of ${limit}`);

const inboxCommands = [
  command(inbox.list, {
    columns: {
      id: (item) => item.id,
      kind: (item) => item.kind,
      task: (item) => item.taskId,
      tool: (item) => item.tool,
      amount: (item) => item.amount,
      expires: (item) => toSeconds(item.expiresAt),
      detail: (item) => brief(item.detail ?? item.objective),
    },
  }),
  command(inbox.show, {
    view: ({ approval, operation: _operation, step, declaration, rules, sources, sourceCount, ...item }) => {
      const { input, preview } = approval ?? step ?? {};
      return [
        ...details({ ...item, description: declaration?.description, input, preview, digest: approval?.digest }),
        ...rules.map(({ id, decision, when }) => `Rule ${id}: ${decision}${when ? ` when ${when}` : ''}`),
        ...(sourceCount > 0 ? ['', `Sources read (${sources.length} of ${sourceCount}):`] : []),
        ...sources.map(({ call, input, output }) => `  ${call} ${brief(input)} gave ${brief(output)}`),
      ];
    },
  }),
];

const teamCommand = command(teams.show, {
  columns: {
    id: (task) => task.id,
    status: (task) => task.status,
    agent: (task) => task.agent,
    parent: (task) => task.parentId,
    woken: (task) => toSeconds(task.wokenAt),
    after: (task) => task.after.join(', '),
  },
});

const capCommand = command(caps.list, {
  columns: {
    cap: (use) => use.id,
    identity: (use) => use.identity,
    tool: (use) => use.tool,
    calls: (use) => outOf(use.usedCalls, use.calls),
    amount: (use) => outOf(use.usedAmount, use.amount),
    per: (use) => (use.per ? `${use.window} and resource` : use.window),
    resets: (use) => toSeconds(use.resetsAt),
  },
});

export const CONSOLE_NOUNS: Noun[] = [
  ['See all that waits for a person', inboxCommands],
  ['See who waits for whom in a team', [teamCommand]],
  ['See how much of each cap is used', [capCommand]],
];
