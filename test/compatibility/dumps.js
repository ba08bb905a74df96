// A store as plain SQL, which the database's own library restores with no code of Palier's.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import pg from 'pg';

const sqlitePathOf = (url) => url.match(/^sqlite:(.+)/)?.[1];

function dumpSqlite(path) {
  const database = new Database(path, { readonly: true });
  const column = (query, ...values) =>
    database
      .prepare(query)
      .pluck()
      .all(...values);
  const insertsOf = (table) => {
    const values = column(`select 'quote("' || name || '")' from pragma_table_info(?)`, table).join(` || ',' || `);
    return column(`select 'insert into ${table} values (' || ${values} || ')' from ${table} order by rowid`);
  };
  const own = "from sqlite_master where name not like 'sqlite_%'";
  const statements = [
    ...column(`select sql ${own} order by rowid`),
    ...column(`select name ${own} and type = 'table'`).flatMap(insertsOf),
    'delete from sqlite_sequence',
    ...insertsOf('sqlite_sequence'),
  ];
  database.close();
  return statements.map((statement) => `${statement};\n`).join('');
}

/** Only psql reads the backslash commands, and the settings differ between versions of PostgreSQL. */
const PREAMBLE = /^(--.*|\\(un)?restrict .*|SET \w+ = .*;|SELECT pg_catalog\.set_config.*|)\n/gm;

function dumpPostgres(url, binDir) {
  const flags = ['--inserts', '--no-owner', '--no-privileges', url];
  return execFileSync(join(binDir, 'pg_dump'), flags, { encoding: 'utf8', maxBuffer: 2 ** 26 }).replace(PREAMBLE, '');
}

export function dump(url, postgresBinDir) {
  const path = sqlitePathOf(url);
  return path ? dumpSqlite(path) : dumpPostgres(url, postgresBinDir);
}

export async function restore(url, sql) {
  const path = sqlitePathOf(url);
  if (path) {
    // The tables are filled in the order of their creation, which need not be that of their references.
    new Database(path).exec(`begin; pragma defer_foreign_keys = on; ${sql} commit;`).close();
    return;
  }
  const client = new pg.Client({ connectionString: url });
  await client.connect();
  try {
    await client.query(sql);
  } finally {
    await client.end();
  }
}
