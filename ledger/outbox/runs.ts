import type { WorkflowExecutionStatusName, WorkflowOptions } from '@temporalio/client';
import { hasName } from '../../domain/errors.ts';
import { taskQueueOf } from '../../domain/ids.ts';
import { TASK_WORKFLOW, WORKFLOW_TASK_MS } from '../../domain/protocol.ts';
import { agentName } from '../../domain/words.ts';
import type { BellRow } from '../store/tables.ts';
import type { Line } from './line.ts';

const POLICIES = {
  first: { workflowIdReusePolicy: 'REJECT_DUPLICATE', workflowIdConflictPolicy: 'FAIL' },
  again: { workflowIdReusePolicy: 'ALLOW_DUPLICATE', workflowIdConflictPolicy: 'USE_EXISTING' },
  instead: { workflowIdReusePolicy: 'ALLOW_DUPLICATE', workflowIdConflictPolicy: 'TERMINATE_EXISTING' },
} as const satisfies Record<string, Partial<WorkflowOptions>>;

export interface Run {
  status: WorkflowExecutionStatusName;
  queue: string;
  /** False for another program's workflow, or another store's, under the same ID. */
  isOurs: boolean;
}

export async function latestRun({ temporal, ledger }: Line, taskId: string): Promise<Run | undefined> {
  try {
    const { status, taskQueue } = await temporal.workflow.getHandle(taskId).describe();
    return { status: status.name, queue: taskQueue, isOurs: taskQueue.startsWith(taskQueueOf(ledger.storeId, '')) };
  } catch (error) {
    if (hasName(error, 'WorkflowNotFoundError')) return undefined;
    throw error;
  }
}

/** Starts a run of a task's workflow. Any number of runs may follow each other, since each only obeys the store. */
export async function startRun(
  { temporal, ledger }: Line,
  taskId: string,
  how: keyof typeof POLICIES,
  queue?: string,
): Promise<void> {
  const task = await ledger.store.db
    .selectFrom('tasks')
    .select(['identity', 'version'])
    .where('id', '=', taskId)
    .executeTakeFirstOrThrow();
  await temporal.workflow.start(TASK_WORKFLOW, {
    workflowId: taskId,
    args: [taskId],
    taskQueue: queue ?? taskQueueOf(ledger.storeId, agentName(task)),
    workflowTaskTimeout: WORKFLOW_TASK_MS,
    ...POLICIES[how],
  });
}

export function signalRun({ temporal }: Line, { taskId, signal, ref }: BellRow): Promise<void> {
  return temporal.workflow.getHandle(taskId).signal(signal, ref);
}

export async function markDelivered({ ledger }: Line, { taskId, ref }: BellRow): Promise<void> {
  await ledger.store.db
    .updateTable('bells')
    .set({ deliveredAt: ledger.now() })
    .where('taskId', '=', taskId)
    .where('ref', '=', ref)
    .execute();
}
