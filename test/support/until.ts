import { setTimeout as sleep } from 'node:timers/promises';

/** Called each time that a condition does not hold yet. One that has moved a clock says true, and the pauses start over. */
export const whileWaiting = new Set();

/** Waits for a condition that only the store or another process can show. The limit is there to end a hung test. */
export async function until(check, describe = () => String(check)) {
  const giveUpAt = Date.now() + 90_000;
  const waited = { ms: 0 };
  for (let pauseMs = 5; ; pauseMs = Math.min(pauseMs * 1.3, 100)) {
    const value = await check();
    if (value) return value;
    if (Date.now() > giveUpAt) throw new Error(`It never came to: ${await describe()}`);
    for (const passTime of whileWaiting) if (passTime(waited, pauseMs)) pauseMs = 2;
    await sleep(pauseMs);
  }
}

/** Holds a tool or an agent at a known point until the test lets it go on. */
export function gate() {
  let open;
  let arrive;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  const reached = new Promise((resolve) => {
    arrive = resolve;
  });
  const pass = () => {
    arrive();
    return opened;
  };
  return { open, reached, pass };
}
