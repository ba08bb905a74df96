import { PostgresDialect, sql } from 'kysely';
import pg from 'pg';
import type { Engine } from './engine.ts';

/** A frozen process must not keep its locks: the server ends a transaction that is silent for this long. */
const IDLE_TRANSACTION_MS = 5000;

export function postgresEngine(url: string): Engine {
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.INT8, Number);
  const pool = new pg.Pool({
    connectionString: url,
    types,
    max: 10,
    keepAlive: true,
    connectionTimeoutMillis: 30_000,
    application_name: 'palier',
    idle_in_transaction_session_timeout: IDLE_TRANSACTION_MS,
    // The locks below rely on each statement seeing what was committed while it waited.
    options: '-c default_transaction_isolation=read\\ committed',
  });
  // A broken connection also fails the query that uses it, which is where it is reported.
  const ignore = (): void => {};
  pool.on('error', ignore).on('connect', (connection) => connection.on('error', ignore));

  return {
    dialect: new PostgresDialect({ pool }),
    types: { serial: 'bigint generated always as identity primary key', bytes: 'bytea' },
    async lock(tx, name, mode) {
      const take = sql.raw(mode === 'shared' ? 'pg_advisory_xact_lock_shared' : 'pg_advisory_xact_lock');
      await sql`select ${take}(hashtextextended(${`palier:${name}`}, 0))`.execute(tx);
    },
    async quietJournal(tx) {
      await sql`lock table journal in share mode`.execute(tx);
    },
  };
}
