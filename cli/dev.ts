import { setTimeout as sleep } from 'node:timers/promises';
import type { Config } from '../config/config.ts';
import { createLogger, type Logger } from '../config/log.ts';
import { type Dev, startDev } from '../devtools/stack/dev.ts';
import { DEFAULT_DATA_DIR, devFileIn } from '../devtools/stack/dev-file.ts';
import { interrupted } from '../devtools/stack/processes.ts';
import { LINK_MS } from '../domain/sessions.ts';
import { agentName } from '../domain/words.ts';
import { isStarterAgent, STARTER_TASK } from './init-files.ts';
import { details } from './layout.ts';
import { ownName } from './own-name.ts';
import { print, quoted, tell } from './terminal.ts';

export interface DevFlags {
  config?: string;
  data: string;
  port?: number;
  workers: number;
}

/** How long a stop waits for a start to finish. After that the children's guardians end them. */
const START_GRACE_MS = 20_000;

/** The server's warnings, as sentences. */
function createReadableLog(): Logger {
  const write = (line: string): void => {
    const { msg, level: _level, time: _time, pid: _pid, hostname: _hostname, ...fields } = JSON.parse(line);
    tell([Object.keys(fields).length > 0 ? `${msg}: ${JSON.stringify(fields)}` : msg]);
  };
  return createLogger(process.env.PALIER_LOG_LEVEL || 'warn', { write });
}

/** Every category needs its grant: a write without one is only recorded, and reaches no approver. */
function firstTask(agent: Config['agents'][number]): string[] {
  if (isStarterAgent(agent)) return STARTER_TASK;
  const name = agent.identity;
  const writes = agent.tools.filter((tool) => tool.effect !== 'read');
  return [
    ...[...new Set(writes.map((tool) => tool.category ?? tool.name))].map(
      (category) => `grant add --agent ${name} --category ${category} --tier approval --override "Trying it"`,
    ),
    `task start ${name} "What it should do" --wait`,
  ];
}

function nextCommands({ agents: [agent] }: Config, dataDir: string): string[] {
  const commands = [...(agent ? firstTask(agent) : []), 'approval list --status pending'];
  const data = dataDir === DEFAULT_DATA_DIR ? '' : ` --data ${quoted(dataDir)}`;
  return commands.map((words) => `  ${ownName()} ${words}${data}`);
}

function welcome({ url, temporalUiUrl, config, links, workers }: Dev, dataDir: string): string[] {
  const parts = details({
    api: url,
    temporal: temporalUiUrl,
    agents: config.agents.map(agentName),
    keys: devFileIn(dataDir),
    ...Object.fromEntries(workers.map(({ name, pid, logFile }) => [name, `PID ${pid}, logging to ${logFile}`])),
  });
  return [
    'Palier is ready. Ctrl-C stops it.',
    ...parts.map((line) => `  ${line}`),
    '',
    `Open the console. Each link signs in once, within ${LINK_MS / 60_000} minutes; "${ownName()} session link" makes another.`,
    ...details(Object.fromEntries(links.map((link) => [link.subject, link.url]))).map((line) => `  ${line}`),
    '',
    'Next, in a second terminal in this folder:',
    ...nextCommands(config, dataDir),
  ];
}

export async function dev({ config: configFile, data: dataDir, port, workers }: DevFlags): Promise<void> {
  const signalled = interrupted();
  const report = (line: string): void => print([line]);
  const starting = startDev({ configFile, dataDir, port, workers, report, log: createReadableLog() });
  const first = await Promise.race([starting, signalled]);
  const stack = typeof first === 'string' ? await Promise.race([starting, sleep(START_GRACE_MS)]) : first;
  try {
    if (typeof first === 'string') return;
    print(welcome(first, dataDir));
    await signalled;
  } finally {
    print(['Stopping. Calls in flight may finish first.']);
    await stack?.stop();
  }
}
