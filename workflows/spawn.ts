import { startChild } from '@temporalio/workflow';
import { type Spawn, TASK_WORKFLOW, WORKFLOW_TASK_MS } from '../domain/protocol.ts';

/** A child outlives this run, since continuing as new ends it. Cancellation reaches it through the store. */
export async function spawn({ taskId, childQueue }: Spawn): Promise<void> {
  try {
    await startChild(TASK_WORKFLOW, {
      workflowId: taskId,
      args: [taskId],
      taskQueue: childQueue,
      workflowTaskTimeout: WORKFLOW_TASK_MS,
      parentClosePolicy: 'ABANDON',
    });
  } catch {
    // It is running already, or it will not acknowledge its start, and then the agent is told.
  }
}
