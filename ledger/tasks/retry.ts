import type { TaskChange } from './change.ts';

const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 60_000;

/** Has the workflow set a timer and try the due work again: later each time, and no later than `latest` unless `earliest` is. */
export function retryLater({ task, now }: TaskChange, latest: number = Infinity, earliest = 0): void {
  const pauseMs = Math.min(FIRST_PAUSE_MS * 2 ** task.tries, LONGEST_PAUSE_MS);
  task.retryAt = Math.max(Math.min(now + pauseMs, latest), earliest);
  task.failingSince ??= now;
  task.tries += 1;
}

export function resetTries({ task }: TaskChange): void {
  task.tries = 0;
  task.failingSince = null;
  task.retryAt = null;
}
