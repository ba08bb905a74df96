import { STATUS_CODES } from 'node:http';
import { CommanderError } from 'commander';
import { ERROR_STATUS, isPalierError, messageOf, PalierError } from '../domain/errors.ts';
import { maskShapes } from '../domain/masking.ts';
import { jsonLines, print, tell } from './terminal.ts';

const EXIT = { failed: 1, usage: 2 } as const;

function asPalierError(error: unknown): PalierError {
  if (isPalierError(error)) return error;
  if (error instanceof CommanderError) return new PalierError('invalid_request', error.message.replace(/^error: /, ''));
  return new PalierError('internal', messageOf(error));
}

/** Reports whatever ended a command, as text or as the API's own problem JSON, and gives the exit code. */
export function reportFailure(error: unknown, asJson: boolean): number {
  const isUsage = error instanceof CommanderError;
  // Commander has already printed the help or the version.
  if (isUsage && /^commander\.(help|version)/.test(error.code)) return error.exitCode === 0 ? 0 : EXIT.usage;

  const { code, message } = asPalierError(error);
  const detail = maskShapes(message);
  if (asJson) {
    const status = ERROR_STATUS[code];
    print(jsonLines({ type: 'about:blank', title: STATUS_CODES[status], status, code, detail }));
  } else {
    // Further lines are indented, so that quoted text cannot pass for a message of its own.
    const [first, ...rest] = detail.trimEnd().split('\n');
    const hint = isUsage ? ['Add --help to see how the command is used.'] : [];
    tell([`error${isUsage ? '' : ` (${code})`}: ${first}`, ...rest.map((line) => `  ${line}`), ...hint]);
  }
  return isUsage ? EXIT.usage : EXIT.failed;
}
