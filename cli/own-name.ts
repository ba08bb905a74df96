import { realpathSync } from 'node:fs';
import { delimiter, dirname, join, resolve } from 'node:path';
import { BIN } from '../devtools/stack/dev-file.ts';
import { quoted } from './terminal.ts';

const PROJECT_BINS = join('node_modules', '.bin');

function holdsPalier(folder: string): boolean {
  try {
    return realpathSync(join(folder, 'palier')) === realpathSync(BIN);
  } catch {
    return false;
  }
}

function isInstalledFor(folder: string): boolean {
  return holdsPalier(join(folder, PROJECT_BINS)) || (dirname(folder) !== folder && isInstalledFor(dirname(folder)));
}

/** What to type in a folder to run this very Palier. Where it is not installed, `npx` would fetch something else. */
export function ownName(folder = '.'): string {
  // npm puts a project's programs on the PATH only while it runs one of them.
  const path = (process.env.PATH ?? '').split(delimiter).filter((entry) => !entry.endsWith(PROJECT_BINS));
  if (path.some(holdsPalier)) return 'palier';
  return isInstalledFor(resolve(folder)) ? 'npx palier' : `node ${quoted(BIN)}`;
}
