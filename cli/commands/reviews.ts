import { reviewRoutes } from '../../domain/reviews.ts';
import { brief, details } from '../layout.ts';
import { command } from '../route-command.ts';
import { originLines } from '../task-views.ts';

export const reviewCommands = [
  command(reviewRoutes.list, {
    columns: {
      id: (review) => review.id,
      status: (review) => review.status,
      kind: (review) => review.kind,
      agent: (review) => review.agent,
      tool: (review) => review.tool,
      input: (review) => brief(JSON.stringify(review.input)),
    },
  }),
  command(reviewRoutes.show, { view: ({ origins, ...review }) => [...details(review), ...originLines(origins)] }),
  command(reviewRoutes.submit, { positional: ['verdict'], devKey: 'approverKey' }),
  command(reviewRoutes.apply, { devKey: 'approverKey' }),
];
