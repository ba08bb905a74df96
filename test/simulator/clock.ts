import { asyncLocalStorage } from '@temporalio/activity';

// The build puts these in place of the globals of the same names, in Palier's code and not in its libraries. So a call
// times out when the simulation says so, and a seed gives the same run on any machine.

export const START = Date.UTC(2030, 0, 1);

export const clock = { now: START, timers: new Set() };

export function setTimeout(fire, ms) {
  const timer = { fire, at: clock.now + ms, attempt: asyncLocalStorage.getStore()?.attempt };
  clock.timers.add(timer);
  return timer;
}

export const clearTimeout = (timer) => clock.timers.delete(timer);

/** Only heartbeats use one. */
export const setInterval = () => undefined;

export const performance = { now: () => clock.now };

export const counts = new Map();

/** Takes the place of the random part of an ID. */
export function nextNumber(prefix) {
  return String(counts.set(prefix, (counts.get(prefix) ?? 0) + 1).get(prefix)).padStart(20, '0');
}
