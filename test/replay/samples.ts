import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

export const read = (tool, args: any = {}, result: any = 'ok') => ({ tool, args, result, error: false, write: false });
export const write = (tool, args: any = {}, result: any = 'ok') => ({ ...read(tool, args, result), write: true });
export const failing = (step) => ({ ...step, error: true, result: 'Error: no' });
export const jsonLines = (runs) => runs.map((run) => `${JSON.stringify(run)}\n`).join('');

/** A folder for one test file, in which the real command runs with a temporary folder of its own. */
export function useFolder() {
  const dir = mkdtempSync(join(tmpdir(), 'replay-test-'));
  const temporary = join(dir, 'tmp');
  mkdirSync(temporary);
  afterAll(() => rmSync(dir, { recursive: true, force: true }));

  const start = (...args) => {
    const child = spawn(process.execPath, [join(ROOT, 'bin/palier.js'), ...args], {
      cwd: dir,
      env: { ...process.env, TMPDIR: temporary },
    });
    const output = { stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr']) {
      child[name].setEncoding('utf8').on('data', (text) => {
        output[name] += text;
      });
    }
    return { child, output, ended: once(child, 'close').then(([code]) => ({ code, ...output })) };
  };
  const palier = (...args) => start(...args).ended;
  return {
    dir,
    temporary,
    start,
    palier,
    file(name, content) {
      writeFileSync(join(dir, name), content);
      return join(dir, name);
    },
    async report(...args) {
      const { code, stdout, stderr } = await palier('replay', ...args, '--json');
      if (code !== 0) throw new Error(`The replay exited with ${code}:\n${stderr}\n${stdout}`);
      return JSON.parse(stdout);
    },
  };
}

/** Without the zeros, so that an expectation also says that nothing else was counted. */
export const some = (counts) => Object.fromEntries(Object.entries(counts).filter(([, count]) => count !== 0));
