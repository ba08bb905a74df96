import { resolve } from 'node:path';
import { Kysely } from 'kysely';
import { codeOf, messageOf, PalierError } from '../../domain/errors.ts';
import { shareCompilations } from './compiled.ts';
import type { Db, Engine } from './engine.ts';
import { withNaming } from './engine.ts';
import type { Tables } from './tables.ts';

export interface Store {
  /** For single reads. Inside a transaction use that transaction: SQLite has only the one connection. */
  db: Db;
  engine: Engine;
  transaction<Result>(work: (tx: Db) => Promise<Result>): Promise<Result>;
  close(): Promise<void>;
}

async function engineFor(url: string): Promise<Engine> {
  if (/^postgres(ql)?:\/\//.test(url)) return (await import('./postgres.ts')).postgresEngine(url);
  const path = /^(?:sqlite|file):(?:\/\/)?(.+)$/.exec(url)?.[1];
  if (!path || path === ':memory:') {
    throw new PalierError(
      'invalid_config',
      'PALIER_DATABASE_URL must be postgres://… or sqlite:PATH, with a file as PATH.',
    );
  }
  return (await import('./sqlite.ts')).sqliteEngine(resolve(path));
}

export async function connectStore(url: string): Promise<Store> {
  const engine = await engineFor(url);
  const db = new Kysely<Tables>(withNaming(engine.dialect));
  const shared = { engine, compilations: new Map() };
  shareCompilations(db, shared);
  // Tasks of one team can take locks on each other in opposite orders. PostgreSQL then rolls one back, to be run again.
  const transaction = <Result>(work: (tx: Db) => Promise<Result>, triesLeft = 3): Promise<Result> =>
    db
      .transaction()
      .execute((tx) => {
        shareCompilations(tx, shared);
        return work(tx);
      })
      .catch((error: unknown) => {
        if (codeOf(error) !== '40P01' || triesLeft === 0) throw error;
        return transaction(work, triesLeft - 1);
      });
  return { db, engine, transaction, close: () => db.destroy() };
}

/** Whether an error says that the store is out of reach for now, rather than that something is wrong. */
export function isOutage(error: unknown): boolean {
  return (
    /^(ECONN|EPIPE|ETIMEDOUT|EAI_AGAIN|ENOTFOUND|EHOSTUNREACH|SQLITE_BUSY|08|57P0|25P03|53300|40P01)/.test(
      codeOf(error) ?? '',
    ) ||
    /Connection terminated|connection error and is not queryable|timeout exceeded when trying to connect/.test(
      messageOf(error),
    )
  );
}
