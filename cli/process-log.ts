import { createLogger, type Logger } from '../config/log.ts';
import { tell } from './terminal.ts';

/** The log of a process that may be watched in a terminal: masked JSON lines that hold only inert text. */
export function createProcessLog(): Logger {
  return createLogger(undefined, { write: (line) => tell([line.trimEnd()]) });
}
