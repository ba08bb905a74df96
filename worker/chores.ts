import { messageOf } from '../domain/errors.ts';
import type { Line } from '../ledger/outbox/line.ts';

/** Runs each chore in turn. One's failure is logged under its name, and stops no other. */
export async function runChores<Given extends unknown[]>(
  log: Line['log'],
  round: 'sweep' | 'upkeep',
  chores: readonly ((...given: Given) => Promise<unknown>)[],
  ...given: Given
): Promise<void> {
  for (const chore of chores) {
    await chore(...given).catch((error: unknown) => {
      log.warn({ chore: chore.name, cause: messageOf(error) }, `A chore of the ${round} failed`);
    });
  }
}
