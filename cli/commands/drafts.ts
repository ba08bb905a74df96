import type { Draft } from '../../domain/drafts.ts';
import { draftRoutes } from '../../domain/drafts.ts';
import type { Columns } from '../layout.ts';
import { brief, counted, table, toSeconds } from '../layout.ts';
import { command } from '../route-command.ts';

const draftColumns: Columns<Draft> = {
  id: (draft) => draft.id,
  task: (draft) => draft.taskId,
  agent: (draft) => draft.agent,
  tool: (draft) => draft.tool,
  review: (draft) => draft.review,
  orphaned: (draft) => toSeconds(draft.orphanedAt),
  input: (draft) => brief(JSON.stringify(draft.input)),
};

export const draftCommands = [
  command(draftRoutes.list, { columns: draftColumns }),
  command(draftRoutes.remove, {
    view: ({ dryRun, drafts: removed, hasMore }) => [
      ...(removed.length > 0 ? table(removed, draftColumns) : []),
      `${counted(removed.length, 'draft')} ${dryRun ? 'would be' : 'will be'} removed.${hasMore ? ' There are more.' : ''}`,
    ],
  }),
];
