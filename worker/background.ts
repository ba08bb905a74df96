import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../domain/errors.ts';
import { newId } from '../domain/ids.ts';
import type { Ledger } from '../ledger/ledger.ts';
import type { Services } from '../ledger/outbox/outbox.ts';
import { findLostWorkflows, sweep } from './sweep.ts';
import { restoreSchedule } from './upkeep.ts';

// The sweep repairs what Temporal has lost, so it cannot depend on Temporal. Every worker has a timer for it, and a
// lease in the store lets one at a time run it.

/** A sweep whose worker has died is taken over after this long. */
const LEASE_MS = 10_000;
const SCHEDULE_CHECK_MS = 15_000;

/** Runs `work` now, and again `everyMs` after each run has ended, until the function that it gives is called. */
export function repeat(everyMs: number, work: () => Promise<unknown>): () => Promise<void> {
  const stopping = new AbortController();
  const loop = (async () => {
    while (!stopping.signal.aborted) {
      await work();
      await sleep(everyMs, undefined, { signal: stopping.signal }).catch(() => {});
    }
  })();
  return () => {
    stopping.abort();
    return loop;
  };
}

/** Runs `work` unless another worker is at it, or has been within `everyMs`. */
export async function underLease(
  { store: { db, clock } }: Ledger,
  name: 'sweep' | 'traces',
  everyMs: number,
  work: () => Promise<void>,
): Promise<void> {
  const holder = newId(name);
  const lease = db.updateTable('leases').where('name', '=', name);
  // One that ends later than any could was given before the clock was set back.
  const latest = clock.now() + 2 * Math.max(LEASE_MS, everyMs);
  const free = lease.where((where) => where('expiresAt', '<=', clock.now()).or('expiresAt', '>', latest));
  if (
    !(await free
      .set({ holder, expiresAt: clock.now() + LEASE_MS })
      .returning('name')
      .executeTakeFirst())
  )
    return;

  const held = lease.where('holder', '=', holder);
  // If this fails another worker may sweep too, which is only wasteful.
  const renew = (): void =>
    void held
      .set({ expiresAt: clock.now() + LEASE_MS })
      .execute()
      .catch(() => {});
  const renewal = setInterval(renew, LEASE_MS / 3);
  await work().finally(() => clearInterval(renewal));
  await held.set({ holder: '', expiresAt: clock.now() + Math.round(everyMs * 0.9), finishedAt: clock.now() }).execute();
}

export function startSweeping(
  services: Services,
  { sweepMs, upkeepMs, patienceMs }: { sweepMs: number; upkeepMs: number; patienceMs: number },
): () => Promise<void> {
  let scheduleCheckedAt = performance.now();
  const work = async (): Promise<void> => {
    await sweep(services, patienceMs);
    if (performance.now() - scheduleCheckedAt < Math.min(SCHEDULE_CHECK_MS, upkeepMs)) return;
    scheduleCheckedAt = performance.now();
    if (!(await restoreSchedule(services, upkeepMs).catch(warn))) return;
    services.log.warn("Temporal had lost the upkeep's Schedule, so every open task's workflow is looked for");
    await findLostWorkflows(services, 0);
  };
  const warn = (error: unknown): void => services.log.warn({ cause: messageOf(error) }, 'The sweep failed');
  return repeat(sweepMs, () => underLease(services.ledger, 'sweep', sweepMs, work).catch(warn));
}
