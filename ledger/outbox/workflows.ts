import type { Client, WorkflowExecutionStatusName, WorkflowOptions } from '@temporalio/client';
import type { Logger } from 'pino';
import { hasName, messageOf } from '../../domain/errors.ts';
import { taskQueueOf } from '../../domain/ids.ts';
import type { Labels } from '../../domain/protocol.ts';
import { attributesOf, summaryOf, TASK_WORKFLOW, WORKFLOW_TASK_MS } from '../../domain/protocol.ts';
import { agentName } from '../../domain/words.ts';
import type { Ledger } from '../ledger.ts';
import type { TaskRow } from '../store/task-rows.ts';

// A task's workflow as Temporal knows it: its ID, its labels, and starting and finding its runs.

/** What it takes to keep Temporal in step with the store. */
export interface Services {
  ledger: Ledger;
  temporal: Client;
  log: Logger;
}

export function workflowIdOf(task: Pick<TaskRow, 'id' | 'workflowId'>): string {
  return task.workflowId ?? task.id;
}

export function labelsOf(task: Pick<TaskRow, 'identity' | 'version' | 'useCase' | 'status'>): Labels {
  return { agent: task.identity, version: task.version, useCase: task.useCase, status: task.status };
}

export interface Run {
  status: WorkflowExecutionStatusName;
  queue: string;
  /** False for another program's workflow, or another store's, under the same ID. */
  isOurs: boolean;
}

export async function latestRun({ temporal, ledger }: Services, task: TaskRow): Promise<Run | undefined> {
  try {
    const { status, taskQueue } = await temporal.workflow.getHandle(workflowIdOf(task)).describe();
    return { status: status.name, queue: taskQueue, isOurs: taskQueue.startsWith(taskQueueOf(ledger.storeId, '')) };
  } catch (error) {
    if (hasName(error, 'WorkflowNotFoundError')) return undefined;
    throw error;
  }
}

const POLICIES = {
  first: { workflowIdReusePolicy: 'REJECT_DUPLICATE', workflowIdConflictPolicy: 'FAIL' },
  again: { workflowIdReusePolicy: 'ALLOW_DUPLICATE', workflowIdConflictPolicy: 'USE_EXISTING' },
  instead: { workflowIdReusePolicy: 'ALLOW_DUPLICATE', workflowIdConflictPolicy: 'TERMINATE_EXISTING' },
} as const satisfies Record<string, Partial<WorkflowOptions>>;

/** A namespace that has refused the search attributes is offered them again after this long. */
const UNLABELLED_MS = 60_000;
const refusedAt = new WeakMap<Client, number>();

/** Starts a run of a task's workflow. Any number of runs may follow each other, since each only obeys the store. */
export async function startRun(
  { temporal, ledger, log }: Services,
  task: TaskRow,
  how: keyof typeof POLICIES,
  queue?: string,
): Promise<void> {
  const labels = labelsOf(task);
  const start = (more: Partial<WorkflowOptions>): Promise<unknown> =>
    temporal.workflow.start(TASK_WORKFLOW, {
      workflowId: workflowIdOf(task),
      args: [task.id],
      taskQueue: queue ?? taskQueueOf(ledger.storeId, agentName(task)),
      workflowTaskTimeout: WORKFLOW_TASK_MS,
      staticSummary: summaryOf(labels),
      ...(task.priority !== null && { priority: { priorityKey: task.priority } }),
      ...POLICIES[how],
      ...more,
    });
  if (ledger.now() - (refusedAt.get(temporal) ?? -Infinity) >= UNLABELLED_MS) {
    try {
      return void (await start({ typedSearchAttributes: attributesOf(labels) }));
    } catch (error) {
      const cause = messageOf((error as Error).cause);
      if (!/INVALID_ARGUMENT.*search ?attribute/i.test(cause)) throw error;
      if (!refusedAt.has(temporal))
        log.info({ cause }, "The namespace lacks Palier's search attributes, so tasks are started without them");
      refusedAt.set(temporal, ledger.now());
    }
  }
  await start({});
}
