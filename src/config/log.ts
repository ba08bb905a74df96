import { type DestinationStream, destination, type Logger, levels, pino } from 'pino';
import { PalierError } from '../domain/errors.ts';
import { createMasker } from '../domain/masking.ts';

export type { Logger };

/** JSON lines on standard error, at `PALIER_LOG_LEVEL`. Every line is masked on its way out. */
export function createLogger(
  level: string = process.env.PALIER_LOG_LEVEL || 'info',
  stream: DestinationStream = destination({ dest: 2, sync: true }),
): Logger {
  const known = [...Object.keys(levels.values), 'silent'];
  if (!known.includes(level)) {
    throw new PalierError('invalid_config', `PALIER_LOG_LEVEL must be one of ${known.join(', ')}.`);
  }
  const masker = createMasker();
  const streamWrite = (line: string): string => `${JSON.stringify(masker.value(JSON.parse(line)))}\n`;
  return pino({ level, hooks: { streamWrite } }, stream);
}
