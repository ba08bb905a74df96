import { spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { createClient } from '../../client/client.ts';
import { startProcess } from '../../devtools/stack/processes.ts';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const BIN = join(ROOT, 'bin/palier.js');
export const CONFIG = join(ROOT, 'test/cli/project/palier.config.js');

const started = [];
afterAll(() => Promise.all(started.map((child) => child.stop())));

/** Runs a program to its end. `onOutput` is given all of its standard output so far, and the process. */
export function run(command, args, { cwd, env, onOutput, detached } = {}) {
  const child = spawn(command, args, { cwd, detached, env: { ...process.env, ...env } });
  const streams = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) {
    child[name].setEncoding('utf8').on('data', (chunk) => {
      streams[name] += chunk;
      if (name === 'stdout') onOutput?.(streams.stdout, child);
    });
  }
  return new Promise((resolve, reject) => {
    child.once('error', reject).once('close', (code) => resolve({ code, ...streams }));
  });
}

export const palier = (args, options) => run(process.execPath, [BIN, ...args], options);

/** Runs a command in a pseudo-terminal, and types `answer` once it asks a yes-or-no question. */
export function inTerminal(words, answer, options) {
  const line = words.map((word) => `'${word}'`).join(' ');
  const args = process.platform === 'darwin' ? ['-q', '/dev/null', ...words] : ['-qec', line, '/dev/null'];
  let hasAnswered = false;
  const onOutput = (text, child) => {
    if (hasAnswered || !/\[y\/n\] $/i.test(text)) return;
    hasAnswered = true;
    child.stdin.write(answer);
  };
  return run('script', args, { ...options, onOutput });
}

/** Starts a long-running program, which is stopped when the test file ends. */
export async function background(command, args, readyText, { cwd, env } = {}) {
  const child = startProcess({ command, args, cwd, env: { ...process.env, ...env } });
  started.push(child);
  await child.ready(readyText);
  return child;
}

export async function devIn(cwd) {
  const file = JSON.parse(readFileSync(join(cwd, '.palier/dev.json'), 'utf8'));
  const admin = await createClient({ url: file.url, apiKey: file.apiKey });
  return { file, admin, approver: await createClient({ url: file.url, apiKey: file.approverKey }) };
}

export async function startDev(cwd, flags = [], env = {}) {
  const args = [BIN, 'dev', '--port', '0', ...flags];
  const child = await background(process.execPath, args, /approval list/, { cwd, env });
  return { child, ...(await devIn(cwd)) };
}
