import { type DestinationStream, destination, type Logger, levels, pino } from 'pino';
import { PalierError } from '../domain/errors.ts';
import type { JsonObject } from '../domain/json.ts';
import { createMasker, maskerOfSeenSecrets } from '../domain/masking.ts';

export type { Logger };

/** Palier's own fields, in which a short secret can stand only by chance. */
const ID_FIELDS = ['level', 'time', 'pid', 'hostname', 'taskId', 'step', 'operationId', 'notificationId', 'agent'];

/** JSON lines on standard error, at `PALIER_LOG_LEVEL`. Every line is masked on its way out. */
export function createLogger(
  level: string = process.env.PALIER_LOG_LEVEL || 'info',
  stream: DestinationStream = destination({ dest: 2, sync: true }),
): Logger {
  const known = [...Object.keys(levels.values), 'silent'];
  if (!known.includes(level)) {
    throw new PalierError('invalid_config', `PALIER_LOG_LEVEL must be one of ${known.join(', ')}.`);
  }
  const streamWrite = (line: string): string => {
    const fields: JsonObject = JSON.parse(line);
    const ids = Object.entries(fields).filter(([name]) => ID_FIELDS.includes(name));
    const masked = maskerOfSeenSecrets().value(fields) as JsonObject;
    return `${JSON.stringify({ ...masked, ...(createMasker().value(Object.fromEntries(ids)) as JsonObject) })}\n`;
  };
  return pino({ level, hooks: { streamWrite } }, stream);
}
