import { readMeta } from '../store/meta.ts';
import type { Store } from '../store/store.ts';

/** A probe gives up long before a connection to the store would. */
const CHECK_MS = 3000;

function isInTime(check: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve) => {
    const late = setTimeout(resolve, CHECK_MS, false);
    void check
      .then(
        () => resolve(true),
        () => resolve(false),
      )
      .finally(() => clearTimeout(late));
  });
}

/** Says which of the store and Temporal do not answer. */
export async function unreachable(store: Store, checkTemporal: () => Promise<unknown>): Promise<string[]> {
  const [hasStore, hasTemporal] = await Promise.all([readMeta(store.db, 'schema'), checkTemporal()].map(isInTime));
  return [...(hasStore ? [] : ['store']), ...(hasTemporal ? [] : ['temporal'])];
}
