import { mkdir } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import { messageOf, PalierError } from '../../domain/errors.ts';
import { runProcess } from './processes.ts';
import { answerOf, cacheDir, condaInstall, firstThatWorks, onPath, reportProgress } from './programs.ts';

const CONDA_PACKAGE = 'temporalio-cli';
const DOWNLOAD_TIMEOUT_MS = 10 * 60_000;

const require = createRequire(import.meta.url);
const SDK_VERSION: string = require('@temporalio/worker/package.json').version;

// The SDK downloads the CLI only on the way to starting a server. A process of its own keeps that server's output, and
// the SDK's process-wide runtime, away from the caller.
const SDK_DOWNLOAD = `
const [worker, downloadDir, sdkVersion] = process.argv.slice(1);
const runtime = require(worker).Runtime.instance();
runtime.createEphemeralServer({
  type: 'dev-server',
  exe: { type: 'cached-download', downloadDir, version: 'default', ttl: 3e11, sdkName: 'sdk-typescript', sdkVersion },
  namespace: 'default', ip: '127.0.0.1', port: null, ui: false, uiPort: null, dbFilename: null,
  log: { format: 'pretty', level: 'error' }, extraArgs: [], startupTimeout: 30000,
}).then((server) => runtime.shutdownEphemeralServer(server)).catch((error) => {
  console.error(error.message);
  process.exit(1);
});
`;

/** The path of a working Temporal CLI: TEMPORAL_CLI, PATH, Palier's cache, conda-forge, then the SDK's download. */
export async function findTemporalCli(env: NodeJS.ProcessEnv = process.env): Promise<string> {
  if (env.TEMPORAL_CLI) return namedCli(env.TEMPORAL_CLI, env);

  const cached = [join(cacheDir(env), CONDA_PACKAGE, 'bin', 'temporal'), downloadPath(env)];
  const present = await firstThatWorks([...onPath('temporal', env), ...cached], isTemporalCli);
  if (present) return present;

  const failures: string[] = [];
  for (const install of [installFromConda, downloadTemporalCli]) {
    try {
      return await install(env);
    } catch (error) {
      failures.push(messageOf(error));
    }
  }
  throw new PalierError(
    'setup_failed',
    [
      'The Temporal CLI was not found and could not be installed.',
      ...failures.map((failure) => `- ${failure}`),
      'Install it with `brew install temporal`, `conda install -c conda-forge temporalio-cli`, or as',
      'https://docs.temporal.io/cli describes. Then put `temporal` on PATH, or set TEMPORAL_CLI to its path.',
    ].join('\n'),
  );
}

/** Has Temporal's SDK download the CLI into Palier's cache. */
export async function downloadTemporalCli(env: NodeJS.ProcessEnv = process.env): Promise<string> {
  const cache = cacheDir(env);
  reportProgress(`Downloading the Temporal CLI into ${cache} (needed only once)...`);
  await mkdir(cache, { recursive: true });
  await runProcess(
    {
      name: "The Temporal SDK's download",
      command: process.execPath,
      args: [
        '--input-type=commonjs',
        '--eval',
        SDK_DOWNLOAD,
        require.resolve('@temporalio/worker'),
        cache,
        SDK_VERSION,
      ],
      env: { ...env, TEMPORAL_VERSION_CHECK_DISABLED: '1' },
    },
    DOWNLOAD_TIMEOUT_MS,
  );
  const path = downloadPath(env);
  if (await isTemporalCli(path)) return path;
  throw new PalierError('setup_failed', `The Temporal SDK's download left no working program at ${path}.`);
}

async function installFromConda(env: NodeJS.ProcessEnv): Promise<string> {
  const works = (binDir: string) => isTemporalCli(join(binDir, 'temporal'));
  return join(await condaInstall(CONDA_PACKAGE, { works, env }), 'temporal');
}

/** A setting that is wrong is reported, never passed over. */
async function namedCli(setting: string, env: NodeJS.ProcessEnv): Promise<string> {
  const path = await firstThatWorks(setting.includes('/') ? [resolve(setting)] : onPath(setting, env), isTemporalCli);
  if (path) return path;
  throw new PalierError(
    'setup_failed',
    `TEMPORAL_CLI is set to ${setting}, which is not a working Temporal CLI. Correct it, or unset it to let Palier find one.`,
  );
}

function downloadPath(env: NodeJS.ProcessEnv): string {
  return join(cacheDir(env), `temporal-sdk-typescript-${SDK_VERSION}`);
}

async function isTemporalCli(command: string): Promise<boolean> {
  return /^temporal version/m.test((await answerOf({ command, args: ['--version'] })) ?? '');
}
