import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** The files under a folder, relative to it and sorted. */
export function filesIn(folder) {
  if (!existsSync(folder)) return [];
  return readdirSync(folder, { withFileTypes: true })
    .flatMap((entry) =>
      entry.isDirectory() ? filesIn(join(folder, entry.name)).map((file) => join(entry.name, file)) : [entry.name],
    )
    .sort();
}

export function digestOf(folder, files = filesIn(folder)) {
  const hash = createHash('sha256');
  for (const file of files) hash.update(`\0${file}\0`).update(contentOf(join(folder, file)) ?? 'missing');
  return hash.digest('hex');
}

/** A reader sees the old content or the new, never a part of it. */
export function replaceFile(path, content) {
  if (contentOf(path)?.equals(Buffer.from(content))) return;
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(`${path}.partial`, content);
  renameSync(`${path}.partial`, path);
}

/** Makes `target` hold what `source` holds, and the files in `keep`. No file that stays is ever missing meanwhile. */
export function mirror(source, target, keep) {
  const files = filesIn(source);
  for (const file of files) replaceFile(join(target, file), readFileSync(join(source, file)));
  const wanted = new Set([...files, ...keep]);
  for (const file of filesIn(target)) if (!wanted.has(file)) rmSync(join(target, file));
}

function contentOf(path) {
  return existsSync(path) ? readFileSync(path) : undefined;
}
