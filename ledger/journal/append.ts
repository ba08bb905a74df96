import type { Json } from '../../domain/json.ts';
import type { Keyring } from '../../domain/keyring.ts';
import { insertRows, runCompiled } from '../store/compiled.ts';
import type { Db } from '../store/engine.ts';
import type { JournalRow } from '../store/tables.ts';

/** Names, IDs, codes and numbers. Anything that a user, an agent or a tool wrote goes into a payload instead. */
export type EntryData = Record<string, Json | undefined>;
export type EntryRefs = Record<string, string | null | undefined>;

export interface NewEntry {
  type: string;
  actor: string;
  data: EntryData;
  refs?: EntryRefs;
}

/** Changes of rights form one chain. Each task has its own, so tasks never wait for each other's entries. */
export const RIGHTS_CHAIN = 'rights';

export function chainOf(taskId: string | null): string {
  return taskId === null ? RIGHTS_CHAIN : `task:${taskId}`;
}

export function hashOf(keyring: Keyring, row: Omit<JournalRow, 'hash'>): string {
  const { chain, seq, at, type, actor, taskId, data, digests, previous } = row;
  return keyring.digest('journal', [chain, seq, at, type, actor, taskId, data, digests, previous]);
}

function withoutBlanks(fields: object = {}): string {
  return JSON.stringify(Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== null)));
}

/** Adds entries to a chain. The caller holds that chain's lock: the task's row, or the rights. */
export async function appendEntries(
  tx: Db,
  keyring: Keyring,
  taskId: string | null,
  at: number,
  entries: readonly NewEntry[],
): Promise<void> {
  if (entries.length === 0) return;
  const chain = chainOf(taskId);
  const [stored] = await runCompiled(tx, 'chain', [chain], ([name]) =>
    tx.selectFrom('chains').select(['seq', 'hash']).where('name', '=', name),
  );
  let head = stored ?? { seq: 0, hash: '' };
  const rows = entries.map(({ type, actor, data, refs }) => {
    const row = {
      chain,
      seq: head.seq + 1,
      previous: head.hash,
      at,
      type,
      actor,
      taskId,
      data: withoutBlanks(data),
      digests: withoutBlanks(refs),
      hash: '',
    };
    row.hash = hashOf(keyring, row);
    head = row;
    return row;
  });
  await runCompiled(tx, 'extend chain', [chain, head.seq, head.hash], ([name, seq, hash]) =>
    tx
      .insertInto('chains')
      .values({ name, seq, hash })
      .onConflict((conflict) => conflict.column('name').doUpdateSet({ seq, hash })),
  );
  await insertRows(tx, 'journal', rows);
}
