import type { Dialect, Kysely } from 'kysely';
import type { Tables } from './tables.ts';

/** The store, or a transaction on it. */
export type Db = Kysely<Tables>;

/** All that differs between SQLite and PostgreSQL. */
export interface Engine {
  dialect: Dialect;
  types: { serial: string; bytes: string };
  /** Within a transaction, runs a compiled query with no layer in between. It gives rows in camel case. */
  runDirectly?(sql: string, parameters: readonly unknown[]): object[];
  /** Takes a named lock until the transaction ends. Locks are taken in the order: rights, task, then any other. */
  lock(tx: Db, name: string, mode: 'shared' | 'exclusive'): Promise<void>;
  /** Waits for every transaction that has written to the journal, and keeps others out until this one ends. */
  quietJournal(tx: Db): Promise<void>;
}
