import { closeSync, existsSync, mkdirSync, openSync } from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import Database from 'better-sqlite3';
import { CompiledQuery, type DatabaseConnection, type Driver, SqliteDialect, SqliteDriver } from 'kysely';
import { LRUCache } from 'lru-cache';
import { codeOf } from '../../domain/errors.ts';
import { type Engine, naming } from './engine.ts';

const BUSY_LIMIT_MS = 30_000;
const BEGIN = CompiledQuery.raw('begin immediate');

/** SQLite's own busy timeout would block the event loop, and with it the heartbeats of calls in flight. */
async function whenFree<Result>(attempt: () => Result | Promise<Result>): Promise<Result> {
  const giveUpAt = Date.now() + BUSY_LIMIT_MS;
  for (let pauseMs = 1; ; pauseMs = Math.min(pauseMs + 1, 10)) {
    try {
      return await attempt();
    } catch (error) {
      if (!codeOf(error)?.startsWith('SQLITE_BUSY') || Date.now() > giveUpAt) throw error;
      await sleep(pauseMs * Math.random());
    }
  }
}

async function open(path: string): Promise<Database.Database> {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  // Closing any descriptor of the file drops this process's locks on it, so an existing one is left alone.
  if (!existsSync(path)) closeSync(openSync(path, 'a', 0o600));
  const database = new Database(path, { timeout: 0 });
  await whenFree(() => database.pragma('journal_mode = WAL'));
  // A claim must be on disk before its effect is sent.
  await whenFree(() => database.pragma('synchronous = FULL'));
  database.pragma('foreign_keys = ON');
  return database;
}

function withStatementCache(database: Database.Database): Pick<Database.Database, 'close' | 'prepare'> {
  const statements = new LRUCache<string, Database.Statement>({
    max: 500,
    memoMethod: (text) => database.prepare(text),
  });
  return { close: () => database.close(), prepare: (text: string) => statements.memo(text) as never };
}

type Runner = (parameters: readonly unknown[]) => object[];

function runnerOf(statement: Database.Statement<unknown[], unknown[]>): Runner {
  if (!statement.reader) {
    return (parameters) => {
      statement.run(parameters);
      return [];
    };
  }
  const names = statement
    .raw()
    .columns()
    .map(({ name }) => naming.toCode(name));
  // Copies of one object share its layout. A row that was built field by field would be a slow dictionary.
  const blank: Record<string, unknown> = JSON.parse(
    JSON.stringify(Object.fromEntries(names.map((name) => [name, null]))),
  );
  return (parameters) =>
    statement.all(parameters).map((values) => {
      const row = { ...blank };
      for (const [at, name] of names.entries()) row[name] = values[at];
      return row;
    });
}

class PatientDriver extends SqliteDriver {
  #connection: DatabaseConnection | undefined;

  override async acquireConnection(): Promise<DatabaseConnection> {
    const connection = await super.acquireConnection();
    this.#connection ??= {
      executeQuery: (query) => whenFree(() => connection.executeQuery(query)),
      streamQuery: (query, chunkSize) => connection.streamQuery(query, chunkSize),
    };
    return this.#connection;
  }

  /** Takes the write lock at once, so that what a transaction reads still holds when it writes. */
  override async beginTransaction(connection: DatabaseConnection): Promise<void> {
    await connection.executeQuery(BEGIN);
  }
}

export function sqliteEngine(path: string): Engine {
  let database: Database.Database;
  const runners = new LRUCache<string, Runner>({ max: 500, memoMethod: (text) => runnerOf(database.prepare(text)) });
  const config = {
    async database() {
      database = await open(path);
      return withStatementCache(database);
    },
  };
  const dialect = Object.assign(new SqliteDialect(config), { createDriver: (): Driver => new PatientDriver(config) });
  // One transaction runs at a time, which is every lock at once.
  const held = async (): Promise<void> => {};
  return {
    dialect,
    types: { serial: 'integer primary key autoincrement', bytes: 'blob' },
    // The transaction holds the write lock, so there is nothing to wait for.
    runDirectly(sql, parameters) {
      if (!database.inTransaction) throw new Error('The transaction has ended.');
      return runners.memo(sql)(parameters);
    },
    lock: held,
    quietJournal: held,
  };
}
