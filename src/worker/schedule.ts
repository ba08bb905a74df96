import type { Client } from '@temporalio/client';
import { hasName } from '../domain/errors.ts';
import { SWEEP_WORKFLOW } from '../domain/protocol.ts';

/** Creates the Schedule that starts the sweep, or brings it up to date. Every worker of a store shares the one. */
export async function scheduleSweep(temporal: Client, name: string, everyMs: number): Promise<void> {
  const spec = { intervals: [{ every: everyMs }] };
  try {
    await temporal.schedule.create({
      scheduleId: name,
      spec,
      action: {
        type: 'startWorkflow',
        workflowType: SWEEP_WORKFLOW,
        workflowId: name,
        taskQueue: name,
        workflowTaskTimeout: '5s',
        workflowExecutionTimeout: '5m',
      },
      policies: { overlap: 'SKIP', catchupWindow: '10s' },
    });
  } catch (error) {
    if (!hasName(error, 'ScheduleAlreadyRunning')) throw error;
    await temporal.schedule.getHandle(name).update((schedule) => ({ ...schedule, spec }));
  }
}
