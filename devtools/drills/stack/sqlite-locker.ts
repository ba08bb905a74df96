import Database from 'better-sqlite3';

// A program that takes a SQLite file's write lock, and keeps it until it is killed.

const database = new Database(String(process.argv[2]), { fileMustExist: true, timeout: 30_000 });
process.once('SIGUSR2', () => {
  database.exec('begin immediate');
  console.log('locked');
});
setInterval(() => database.inTransaction, 60_000);
console.log('waiting');
