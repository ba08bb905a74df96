import {
  type ActivityInterceptorsFactory,
  DefaultLogger,
  type LogEntry,
  makeTelemetryFilterString,
  Runtime,
} from '@temporalio/worker';
import { logIdsOf } from '../activities/invoke.ts';
import type { Logger } from '../config/log.ts';
import { hasName, messageOf, PalierError } from '../domain/errors.ts';
import { taskIdOf } from '../domain/ids.ts';
import { TASK_WORKFLOW } from '../domain/protocol.ts';

/** Puts an activity's IDs on the lines that Temporal writes about it, and on those that a tool writes through Temporal. */
export const logIds: ActivityInterceptorsFactory = (activity) => ({
  outbound: { getLogAttributes: (input, next) => next({ ...input, ...logIdsOf(activity) }) },
});

/** A task's ID follows from its workflow's. The lines of Temporal's native core spell the fields differently, or lack the type. */
function taskIdIn(meta: Record<string, unknown>): unknown {
  const { workflowId = meta.workflow_id, workflowType = meta.workflow_type ?? TASK_WORKFLOW } = meta;
  const taskId = taskIdOf(String(workflowId ?? '_'));
  return workflowType === TASK_WORKFLOW && !taskId.startsWith('_') ? taskId : undefined;
}

/** Routes Temporal's own log into pino, and leaves process signals to the caller, who drains in its own order. */
export function installRuntime(log: Logger, metricsAt?: { host: string; port: number }): void {
  const host = metricsAt?.host.replace(/^localhost$/, '127.0.0.1').replace(/.*:.*/, '[$&]');
  const bindAddress = metricsAt && `${host}:${metricsAt.port}`;
  const write = ({ level, message, meta = {} }: LogEntry): void => {
    // Palier logs a failed activity itself, with its cause. A task token would let a reader complete the activity.
    if (message === 'Activity failed') return;
    // A channel's queue has only activities, as it should.
    if (message.startsWith('No workflows registered')) return;
    const { error, taskToken: _taskToken, ...fields } = meta;
    log[level === 'ERROR' ? 'error' : 'warn'](
      { taskId: taskIdIn(meta), ...fields, cause: error === undefined ? undefined : messageOf(error) },
      message,
    );
  };
  try {
    Runtime.install({
      logger: new DefaultLogger('WARN', write),
      telemetryOptions: {
        logging: { forward: {}, filter: makeTelemetryFilterString({ core: 'ERROR', other: 'ERROR' }) },
        ...(bindAddress ? { metrics: { prometheus: { bindAddress } } } : {}),
      },
      shutdownSignals: [],
    });
  } catch (error) {
    // There is one runtime for each process. The embedding program's, or an earlier worker's, stands.
    if (hasName(error, 'IllegalStateError')) return;
    if (!bindAddress) throw error;
    throw new PalierError(
      'setup_failed',
      `The metrics port cannot be opened: ${messageOf(error)}. See --metrics-port.`,
    );
  }
}
