import { reviewRoutes } from '../../domain/reviews.ts';
import { brief } from '../layout.ts';
import { command } from '../route-command.ts';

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
  command(reviewRoutes.show),
  command(reviewRoutes.submit, { positional: ['verdict'], devKey: 'approverKey' }),
  command(reviewRoutes.apply, { devKey: 'approverKey' }),
];
