import type { Client } from '@temporalio/client';
import { hasName } from '../domain/errors.ts';

export interface Chore {
  /** The ID of the Schedule, and of the workflows that it starts. */
  name: string;
  workflowType: string;
  taskQueue: string;
  everyMs: number;
}

/** Creates the Schedule that starts a chore, or brings it up to date. Every worker of a store shares the one. */
export async function schedule(temporal: Client, { name, workflowType, taskQueue, everyMs }: Chore): Promise<void> {
  const spec = { intervals: [{ every: everyMs }] };
  try {
    await temporal.schedule.create({
      scheduleId: name,
      spec,
      action: {
        type: 'startWorkflow',
        workflowType,
        workflowId: name,
        taskQueue,
        workflowTaskTimeout: '5s',
        workflowExecutionTimeout: '5m',
      },
      policies: { overlap: 'SKIP', catchupWindow: '10s' },
    });
  } catch (error) {
    if (!hasName(error, 'ScheduleAlreadyRunning')) throw error;
    await temporal.schedule.getHandle(name).update((known) => ({ ...known, spec }));
  }
}
