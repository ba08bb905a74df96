import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const folders = [];

afterAll(() => {
  for (const folder of folders) rmSync(folder, { recursive: true, force: true });
});

/** A private folder that lasts until the test file ends. Its name has a space, as users' folders do. */
export function scratch() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'palier test-')));
  folders.push(folder);
  return folder;
}
