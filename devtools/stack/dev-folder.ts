import * as fs from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { codeOf, messageOf, PalierError } from '../../domain/errors.ts';

/** The lines of the folder's .gitignore. Not `*`, since the user may keep other files there. */
const IGNORED = [
  '/dev.json*',
  '/dev.lock*',
  '/secrets.json*',
  '/palier.db*',
  '/temporal/',
  '/worker-*.log',
  '/worker-settings.json*',
];

/** Readers see the old content or the new, never a part. It is on disk when this returns. */
export function writePrivateJson(path: string, value: object): void {
  fs.writeFileSync(`${path}.new`, `${JSON.stringify(value, null, 2)}\n`, { mode: 0o600, flush: true });
  fs.renameSync(`${path}.new`, path);
}

function keepOutOfGit(dir: string): void {
  const path = join(dir, '.gitignore');
  const present = fs.existsSync(path) ? fs.readFileSync(path, 'utf8').split(/\r?\n/) : undefined;
  const missing = present ? IGNORED.filter((line) => !present.includes(line)) : ['/.gitignore', ...IGNORED];
  if (missing.length > 0) fs.appendFileSync(path, `${present ? '\n' : ''}${missing.join('\n')}\n`, { mode: 0o600 });
}

/** SQLite takes the operating system's file lock, which ends with this process however it ends. */
function lock(path: string): () => void {
  if (!fs.existsSync(path)) fs.writeFileSync(path, '', { flag: 'a', mode: 0o600 });
  const database = new Database(path, { timeout: 200 });
  try {
    database.exec('pragma journal_mode = memory; begin exclusive');
  } catch (error) {
    database.close();
    throw error;
  }
  return () => database.close();
}

/** Makes the folder of `palier dev` and locks it. Gives the function that unlocks it. */
export function claimFolder(dir: string): () => void {
  try {
    fs.mkdirSync(dir, { recursive: true, mode: 0o700 });
    if (fs.readdirSync(dir).length === 0) fs.chmodSync(dir, 0o700);
    keepOutOfGit(dir);
    return lock(join(dir, 'dev.lock'));
  } catch (error) {
    const why = codeOf(error) === 'SQLITE_BUSY' ? 'another "palier dev" is running on it' : messageOf(error);
    throw new PalierError('setup_failed', `${dir} cannot be used: ${why}. Pass another folder with --data.`);
  }
}
