import { createRequire } from 'node:module';
import { join } from 'node:path';

// The package finds itself by its name, since this file lies deeper once it is built.
const require = createRequire(import.meta.url);

export const VERSION: string = require('palier/package.json').version;

/** The path of one of Palier's own files, such as `dist/index.js`. */
export function inPackage(path: string): string {
  return join(require.resolve('palier/package.json'), '..', path);
}
