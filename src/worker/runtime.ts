import { DefaultLogger, type LogEntry, makeTelemetryFilterString, Runtime } from '@temporalio/worker';
import type { Logger } from '../config/log.ts';
import { hasName, messageOf } from '../domain/errors.ts';

/** Routes Temporal's own log into pino, and leaves process signals to the caller, who drains in its own order. */
export function installRuntime(log: Logger): void {
  const write = ({ level, message, meta = {} }: LogEntry): void => {
    // Palier logs a failed activity itself, with its cause. A task token would let a reader complete the activity.
    if (message === 'Activity failed') return;
    const { error, taskToken: _taskToken, ...fields } = meta;
    log[level === 'ERROR' ? 'error' : 'warn'](
      { ...fields, cause: error === undefined ? undefined : messageOf(error) },
      message,
    );
  };
  try {
    Runtime.install({
      logger: new DefaultLogger('WARN', write),
      telemetryOptions: {
        logging: { forward: {}, filter: makeTelemetryFilterString({ core: 'ERROR', other: 'ERROR' }) },
      },
      shutdownSignals: [],
    });
  } catch (error) {
    // There is one runtime for each process. The embedding program's, or an earlier worker's, stands.
    if (!hasName(error, 'IllegalStateError')) throw error;
  }
}
