import { chmodSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import pg from 'pg';
import { startPostgres } from '../../devtools/stack/postgres.ts';
import { isAlive } from './process-table.ts';
import { scratch } from './scratch.ts';

async function connect(url) {
  const client = new pg.Client(url);
  client.on('error', () => {});
  await client.connect();
  return client;
}

async function query(url, statement) {
  const client = await connect(url);
  return (await client.query(statement).finally(() => client.end())).rows;
}

describe('a temporary cluster', () => {
  let postgres;
  beforeAll(async () => {
    postgres = await startPostgres({ fsync: false });
  });
  afterAll(() => postgres?.stop());

  test('speaks UTF-8 on loopback only, to 200 clients who know its password', async () => {
    const names = "'listen_addresses', 'max_connections', 'server_encoding', 'unix_socket_directories'";
    const settings = await query(
      postgres.url,
      `select setting from pg_settings where name in (${names}) order by name`,
    );
    expect(settings.map((row) => row.setting)).toEqual(['127.0.0.1', '200', 'UTF8', '']);
    await expect(connect(postgres.url.replace(/:\w+@/, ':wrong@'))).rejects.toThrow('password authentication failed');
  });

  test('creates separate databases, also at the same time', async () => {
    const [first, second] = await Promise.all([postgres.createDatabase(), postgres.createDatabase()]);
    await query(first, 'create table notes (text text)');
    await expect(query(second, 'select * from notes')).rejects.toThrow('does not exist');
  });

  test('leaves nothing when stopped, even with a client connected', async () => {
    const client = await connect(postgres.url);
    const dataDir = dirname((await client.query('show data_directory')).rows[0].data_directory);
    await postgres.stop();
    expect([isAlive(postgres.pid), existsSync(dataDir)]).toEqual([false, false]);
  });
});

test('a crash keeps what was committed and drops the rest, and a later start finds the same data', async () => {
  const dataDir = scratch();
  const postgres = await startPostgres({ dataDir });
  try {
    await query(postgres.url, "create table notes as select 'committed' as text");
    const open = await connect(postgres.url);
    await open.query("begin; insert into notes values ('open')");
    await postgres.kill();
    await expect(open.query('commit')).rejects.toThrow();

    await postgres.restart();
    expect(readFileSync(join(dataDir, 'postgres.log'), 'utf8')).toContain('automatic recovery in progress');
    expect(await query(postgres.url, 'select * from notes')).toEqual([{ text: 'committed' }]);
  } finally {
    await postgres.stop();
  }
  const later = await startPostgres({ dataDir });
  expect(await query(later.url, 'select * from notes').finally(later.stop)).toEqual([{ text: 'committed' }]);
});

test('a folder that holds other files is refused and left as it was', async () => {
  const dataDir = scratch();
  writeFileSync(join(dataDir, 'notes.txt'), 'mine');
  await expect(startPostgres({ dataDir })).rejects.toThrow(`${dataDir} holds notes.txt`);
  expect(readdirSync(dataDir)).toEqual(['notes.txt']);
});

test('a folder that the server could not reach is refused by name', async () => {
  const closed = scratch();
  chmodSync(closed, 0o000);
  await expect(startPostgres({ dataDir: join(closed, 'data') })).rejects.toThrow(closed);
  chmodSync(closed, 0o700);
});
