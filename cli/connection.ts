import { existsSync } from 'node:fs';
import { setFlagsFromString } from 'node:v8';
import { type Command, Option } from 'commander';
import { checkRemote, type Remote, remoteApi } from '../client/remote.ts';
import { DEFAULT_DATA_DIR, devFileIn, readDevFile } from '../devtools/stack/dev-file.ts';
import { PalierError } from '../domain/errors.ts';
import type { Api } from '../domain/routes.ts';
import { traceparentIn } from '../domain/traces.ts';
import { tell } from './terminal.ts';

export interface ConnectionFlags {
  url?: string;
  key?: string;
  data?: string;
}

/** Which of the two keys of `palier dev` a command uses. */
export type DevKey = 'apiKey' | 'approverKey';

export function addConnectionFlags(command: Command): void {
  const options = [
    new Option('--url <url>', "the server (default: PALIER_URL, then that of 'palier dev')"),
    new Option('--key <key>', "the API key (default: PALIER_API_KEY, then that of 'palier dev')"),
    new Option('--data <dir>', `the folder of 'palier dev' (default: ${DEFAULT_DATA_DIR})`),
    new Option('--json', "print the API's answer as JSON"),
  ];
  for (const option of options) command.addOption(option.helpGroup('Common options:'));
}

function isSameServer(first: string, second: string): boolean {
  return first.replace(/\/+$/, '') === second.replace(/\/+$/, '');
}

/** Node's fetch parses HTTP in WebAssembly, and a process cannot exit while V8 optimises that: some 100 ms for nothing. */
function skipWasmOptimiser(): void {
  setFlagsFromString('--no-wasm-tier-up');
  setFlagsFromString('--no-wasm-dynamic-tiering');
}

/** For a command that asks no server. */
export async function findKey(flags: ConnectionFlags, devKey: DevKey): Promise<string | undefined> {
  const dataDir = flags.data ?? DEFAULT_DATA_DIR;
  const key = flags.key ?? (process.env.PALIER_API_KEY || undefined);
  return key ?? (existsSync(devFileIn(dataDir)) ? (await readDevFile(dataDir))[devKey] : undefined);
}

/** As OpenTelemetry passes a span on to a command. */
const traceparent = (): string | undefined => traceparentIn(process.env.TRACEPARENT);

/** Flags come first, then the environment, then `dev.json`, whose keys go to no server but its own. */
export async function findServer(flags: ConnectionFlags, devKey: DevKey): Promise<Remote> {
  skipWasmOptimiser();
  const url = flags.url ?? (process.env.PALIER_URL || undefined);
  const key = flags.key ?? (process.env.PALIER_API_KEY || undefined);
  const dataDir = flags.data ?? DEFAULT_DATA_DIR;
  const isDevNeeded = url === undefined || key === undefined;
  const dev = isDevNeeded && existsSync(devFileIn(dataDir)) ? await readDevFile(dataDir) : undefined;
  if (dev && isSameServer(url ?? dev.url, dev.url)) return { url: dev.url, apiKey: key ?? dev[devKey], traceparent };

  if (url === undefined) {
    throw new PalierError(
      'unavailable',
      `No server is known: there is no ${devFileIn(dataDir)}. Run "palier dev" here, or give --url or PALIER_URL.`,
    );
  }
  const remote = { url, apiKey: key, traceparent };
  checkRemote(remote);
  if (!key) throw new PalierError('unauthenticated', `${url} needs an API key. Give --key or PALIER_API_KEY.`);
  if (flags.data !== undefined && flags.url === undefined) tell(['PALIER_URL is set, so --data is not used.']);
  return remote;
}

export async function connect(flags: ConnectionFlags, devKey: DevKey): Promise<Api> {
  return remoteApi(await findServer(flags, devKey));
}
