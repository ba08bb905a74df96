// Runs the real filesystem server on ROOT, and logs each start and write to ROOT.log. A write reaches the server, and its
// answer never comes back.
import { spawn } from 'node:child_process';
import { appendFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { createInterface } from 'node:readline';

const [root] = process.argv.slice(2);
const script = createRequire(import.meta.url).resolve('@modelcontextprotocol/server-filesystem/dist/index.js');
const server = spawn(process.execPath, [script, root], { stdio: ['pipe', 'pipe', 'inherit'] });
const log = (entry) => appendFileSync(`${root}.log`, `${JSON.stringify(entry)}\n`);
const writes = new Set();

log({ pids: [process.pid, server.pid] });
process.stdin.pipe(server.stdin);
createInterface({ input: process.stdin }).on('line', (line) => {
  const { id, params } = JSON.parse(line);
  if (params?.name !== 'write_file') return;
  writes.add(id);
  log({ wrote: params.arguments.content });
});
createInterface({ input: server.stdout }).on('line', (line) => {
  if (!writes.has(JSON.parse(line).id)) console.log(line);
});
