import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const inProject = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

/** The code blocks of one language in a page of the docs. */
export function blocksOf(page, language) {
  const text = readFileSync(inProject(`docs/${page}`), 'utf8');
  return [...text.matchAll(/^```(\w+)\n([\s\S]*?)^```$/gm)]
    .filter(([, tag]) => tag === language)
    .map((block) => block[2]);
}

let imported = 0;

/** Runs a block as a module, with the packages that a reader would have installed. */
export function importBlock(code, folder) {
  const locate = (name) => (name === 'palier' ? inProject('index.ts') : fileURLToPath(import.meta.resolve(name)));
  const file = join(folder, `block-${imported++}.mjs`);
  writeFileSync(
    file,
    code.replace(/ from '(.+)';/g, (_whole, name) => ` from ${JSON.stringify(locate(name))};`),
  );
  return import(file);
}
