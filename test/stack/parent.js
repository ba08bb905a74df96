// A parent for tests to kill or interrupt. It prints what it started as one line of JSON.
import { createJiti } from 'jiti';

const jiti = createJiti(import.meta.url);
const { interrupted, startProcess } = await jiti.import('../../devtools/stack/processes.ts');

async function startNode(script) {
  const child = startProcess({
    command: process.execPath,
    args: ['--eval', `${script}; console.log('up'); setInterval(() => {}, 1000)`],
  });
  await child.ready(/up/);
  return child;
}

const scenarios = {
  async programs() {
    const plain = await startNode('');
    const stubborn = await startNode("process.on('SIGTERM', () => {})");
    const frozen = await startNode('');
    frozen.kill('SIGSTOP');
    const shell = startProcess({ command: 'sh', args: ['-c', 'sleep 600 & echo up; wait'] });
    await shell.ready(/up/);
    return { pids: [plain, stubborn, frozen, shell].map((child) => child.pid) };
  },

  async servers() {
    const { startTemporal } = await jiti.import('../../devtools/stack/temporal.ts');
    const { startPostgres } = await jiti.import('../../devtools/stack/postgres.ts');
    const [temporal, postgres] = await Promise.all([startTemporal(), startPostgres({ fsync: false })]);
    return { pids: [temporal.pid, postgres.pid], url: postgres.url };
  },

  async orderly() {
    const children = [await startNode(''), await startNode('')];
    void interrupted().then(async (signal) => {
      const exits = [];
      for (const child of children) exits.push(await child.stop());
      console.log(`${signal} then ${exits.map((exit) => exit.signal).join(' ')}`);
    });
    return { pids: children.map((child) => child.pid) };
  },
};

console.log(JSON.stringify(await scenarios[process.argv[2]]()));
