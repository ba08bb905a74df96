import { setImmediate as yieldToOthers } from 'node:timers/promises';
import type { JsonObject } from '../../domain/json.ts';
import { isObject } from '../../domain/json.ts';
import type { Ledger } from '../ledger.ts';
import type { JournalRow, Stored } from '../store/tables.ts';

const BATCH = 1000;

/** The last position up to which the journal is final: no transaction still in flight can commit an entry before it. */
export function finalPosition({ store }: Ledger): Promise<number> {
  return store.transaction(async (tx) => {
    await store.engine.quietJournal(tx);
    const last = await tx
      .selectFrom('journal')
      .select('position')
      .orderBy('position', 'desc')
      .limit(1)
      .executeTakeFirst();
    return last?.position ?? 0;
  });
}

/** Reads rows in batches, each after the last row of the one before, and lets other work run in between. */
export async function* inBatches<Row>(
  fetch: (last: Row | undefined, limit: number) => Promise<Row[]>,
): AsyncGenerator<Row> {
  for (let rows = await fetch(undefined, BATCH); rows.length > 0; rows = await fetch(rows.at(-1), BATCH)) {
    yield* rows;
    await yieldToOthers();
  }
}

export function entriesUpTo({ store }: Ledger, position: number): AsyncGenerator<Stored<'journal'>> {
  return inBatches((last, limit) =>
    store.db
      .selectFrom('journal')
      .selectAll()
      .$if(last !== undefined, (query) => query.where('position', '>', last?.position ?? 0))
      .where('position', '<=', position)
      .orderBy('position')
      .limit(limit)
      .execute(),
  );
}

/** An entry's `data` or `digests`. It gives nothing if the row has been damaged past reading. */
export function fieldsOf(json: string): JsonObject | undefined {
  try {
    const fields: unknown = JSON.parse(json);
    return isObject(fields) ? (fields as JsonObject) : undefined;
  } catch {
    return undefined;
  }
}

/** The values behind an entry: the ref of each, by name. */
export function refsOf({ digests }: Pick<JournalRow, 'digests'>): Record<string, string> {
  return Object.fromEntries(Object.entries(fieldsOf(digests) ?? {}).map(([name, ref]) => [name, String(ref)]));
}
