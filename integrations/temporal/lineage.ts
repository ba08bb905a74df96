import { defaultPayloadConverter, type Headers, type WorkflowInterceptors, workflowInfo } from '@temporalio/workflow';
import type { Place } from './protocol.ts';

// Tells a request by its place: the first of its kind in this workflow, the second, and so on. The count has to survive
// what a run's own IDs do not. So it goes to the next run in a header, and a child is known by its place in its parent,
// because a parent that is reset starts its children again under new IDs.

const HEADER = 'palier-lineage';

interface Lineage extends Place {
  counts: Record<string, number>;
  /** The runs of a cron workflow share their first run's ID, so nothing tells one's requests from another's. */
  isCron?: boolean;
}

/** Each workflow has its own copy of this module. */
let lineage: Lineage | undefined;

function current(): Lineage {
  if (lineage) return lineage;
  // Not a failure of Temporal's, so that the workflow waits for a corrected worker instead of failing.
  throw new Error(
    "This workflow was bundled without palierPlugin. Add it to the worker's plugins, and to bundleWorkflowCode's.",
  );
}

function take(kind: string): Place {
  const { workflowId, path, counts } = current();
  counts[kind] = (counts[kind] ?? 0) + 1;
  return { workflowId, path: `${path}/${kind}#${counts[kind]}` };
}

/** Undefined where a request needs an ID of its own. */
export function nextPlace(kind: string): Place | undefined {
  return current().isCron ? undefined : take(kind);
}

function withHeader<Input extends { headers: Headers }>(input: Input, value: Lineage): Input {
  return { ...input, headers: { ...input.headers, [HEADER]: defaultPayloadConverter.toPayload(value) } };
}

export function interceptors(): WorkflowInterceptors {
  return {
    inbound: [
      {
        execute(input, next) {
          const { workflowId, firstExecutionRunId, cronSchedule } = workflowInfo();
          const given = input.headers[HEADER];
          lineage = given
            ? defaultPayloadConverter.fromPayload<Lineage>(given)
            : { workflowId, path: firstExecutionRunId, counts: {} };
          if (cronSchedule) lineage.isCron = true;
          return next(input);
        },
      },
    ],
    outbound: [
      {
        continueAsNew: (input, next) => next(withHeader(input, current())),
        startChildWorkflowExecution: (input, next) =>
          next(withHeader(input, { ...take(`child ${input.workflowType}`), counts: {}, isCron: current().isCron })),
      },
    ],
  };
}
