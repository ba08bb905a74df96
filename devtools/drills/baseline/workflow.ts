import { proxyActivities, workflowInfo } from '@temporalio/workflow';
import type { Plan } from '../kinds.ts';
import type { Call } from '../target/caller.ts';

const { send } = proxyActivities<{ send(call: Call): Promise<unknown> }>({
  startToCloseTimeout: '6s',
  heartbeatTimeout: '2s',
});

/** A drill's task as plain Temporal would run it: an activity with the default retries, and a stable ID to send. */
export async function plainTask({ tool, input, fails }: Plan): Promise<string> {
  const taskId = workflowInfo().workflowId;
  await send({ taskId, operationId: taskId, tool, action: 'write', input });
  if (!fails) return 'completed';
  await send({ taskId, operationId: `${taskId}:undo`, tool, action: 'undo', input });
  return 'failed';
}
