// All that a built checkout offers its users, read from the outside wherever that is possible.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { SECRET_KEY } from '../config.js';
import { routeLines } from './routes.js';
import { typeLines } from './types.js';

// No public entry gives these two.
const CLI_MAIN = 'dist/cli/main.js';
const ERRORS = 'dist/domain/errors.js';

async function node(...args) {
  return JSON.parse((await promisify(execFile)(process.execPath, args, { maxBuffer: 2 ** 24 })).stdout);
}

/** In another process, so that Node loads it as it does for a user, and not as Jest does. */
function evaluate(file, expression) {
  const code = `import * as module from '${pathToFileURL(file)}'; console.log(JSON.stringify(${expression}));`;
  return node('--input-type=module', '--eval', code);
}

async function servedDocument(bin, temporalAddress) {
  const dir = mkdtempSync(join(tmpdir(), 'palier-surface-'));
  const env = {
    PALIER_DATABASE_URL: `sqlite:${join(dir, 'palier.db')}`,
    PALIER_SECRET_KEY: SECRET_KEY,
    TEMPORAL_ADDRESS: temporalAddress,
  };
  const server = spawn(process.execPath, [bin, 'serve', '--port', '0'], { cwd: dir, env });
  const closed = once(server, 'close');
  const said = [];
  try {
    const url = await new Promise((resolve, reject) => {
      for (const input of [server.stdout, server.stderr]) {
        createInterface({ input }).on('line', (line) => {
          said.push(line);
          const address = line.match(/http:\/\/127\.0\.0\.1:\d+/);
          if (address) resolve(address[0]);
        });
      }
      closed.then(() => reject(new Error(`The server did not start:\n${said.join('\n')}`)), reject);
    });
    return await (await fetch(`${url}/openapi.json`)).json();
  } finally {
    server.kill('SIGKILL');
    await closed;
    rmSync(dir, { recursive: true });
  }
}

export const PARTS = ['package', 'types', 'routes', 'errors', 'commands'];

/** The lines of each of `PARTS`. */
export async function surfaceOf(root, temporalAddress) {
  const { exports, bin, scripts } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  const types = typeLines(join(root, exports['.'].types), root);
  const [values, document, statuses, commands] = await Promise.all([
    evaluate(join(root, exports['.'].default), 'Object.keys(module)'),
    servedDocument(join(root, bin.palier), temporalAddress),
    evaluate(join(root, ERRORS), 'module.ERROR_STATUS'),
    node(fileURLToPath(new URL('print-commands.js', import.meta.url)), join(root, CLI_MAIN)),
  ]);
  const names = { entry: Object.keys(exports), export: values, bin: Object.keys(bin), script: Object.keys(scripts) };
  const parts = {
    package: Object.entries(names).flatMap(([kind, each]) => each.map((name) => `${kind}: ${name}`)),
    types,
    routes: routeLines(document),
    errors: Object.entries(statuses).map(([code, status]) => `error ${code}: status ${status}`),
    commands,
  };
  return Object.fromEntries(PARTS.map((part) => [part, [...new Set(parts[part])].sort()]));
}
