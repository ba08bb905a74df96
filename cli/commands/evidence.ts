import { evidenceRoutes } from '../../domain/evidence.ts';
import { percent } from '../../domain/text.ts';
import { table, toSeconds } from '../layout.ts';
import { command } from '../route-command.ts';

export const evidenceCommands = [
  command(evidenceRoutes.list, {
    positional: ['agent', 'category'],
    columns: {
      id: (sample) => sample.id,
      at: (sample) => toSeconds(sample.at),
      category: (sample) => sample.category,
      source: (sample) => sample.source,
      verdict: (sample) => sample.verdict,
      errorKind: (sample) => sample.errorKind,
      recordedBy: (sample) => sample.recordedBy,
    },
  }),
  command(evidenceRoutes.curve, {
    positional: ['agent', 'category'],
    view: ({ points }) =>
      table(points, {
        at: (point) => toSeconds(point.at),
        samples: (point) => point.samples,
        errors: (point) => point.errors,
        errorRate: (point) => percent(point.errorRate),
        bound: (point) => percent(point.bound),
      }),
  }),
  command(evidenceRoutes.record, { positional: ['agent'] }),
];
