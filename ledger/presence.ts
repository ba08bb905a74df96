import type { Ledger } from './ledger.ts';

/** Says that a worker of these versions is alive now. The sweep suspends the tasks of a version that has fallen silent. */
export async function markPresent({ store, now }: Ledger, fingerprints: readonly string[]): Promise<void> {
  await store.db.updateTable('agents').set({ seenAt: now() }).where('fingerprint', 'in', fingerprints).execute();
}
