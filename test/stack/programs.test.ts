import {
  chmodSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { createRequire } from 'node:module';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { findPostgres } from '../../devtools/stack/postgres.ts';
import { cacheDir } from '../../devtools/stack/programs.ts';
import { downloadTemporalCli, findTemporalCli } from '../../devtools/stack/temporal-cli.ts';
import { scratch } from './scratch.ts';

const DOWNLOAD = `temporal-sdk-typescript-${createRequire(import.meta.url)('@temporalio/worker/package.json').version}`;
const REAL_CLI = process.env.TEMPORAL_CLI;

function script(path, body) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, `#!/bin/sh\nPATH="${process.env.PATH}"\n${body}\n`, { mode: 0o755 });
  return path;
}

function linkCli(path) {
  mkdirSync(dirname(path), { recursive: true });
  symlinkSync(REAL_CLI, path);
  return path;
}

/** A machine with nothing installed. The SDK finds a broken download in its cache, and so never goes to the network. */
function bareMachine() {
  const [bin, cache] = [scratch(), scratch()];
  script(join(cache, DOWNLOAD), 'exit 1');
  chmodSync(join(cache, DOWNLOAD), 0o644);
  return { bin, cache, env: { PATH: bin, PALIER_CACHE_DIR: cache } };
}

/** A stand-in for conda, which finishes only when `rivals` installations are under way. Gives its record of calls. */
function installConda(bin, rivals = 1) {
  const calls = join(bin, 'calls');
  script(
    join(bin, 'conda'),
    `echo "$*" >> "${calls}"
    while [ "$(wc -l < "${calls}")" -lt ${rivals} ]; do sleep 0.02; done
    while [ "$1" != --prefix ]; do shift; done
    mkdir -p "$2/bin" && ln -s "${REAL_CLI}" "$2/bin/temporal"`,
  );
  return () => readFileSync(calls, 'utf8').trim().split('\n');
}

test('the cache is PALIER_CACHE_DIR, else under XDG_CACHE_HOME, else under the home folder', () => {
  expect(cacheDir({ PALIER_CACHE_DIR: '/a', XDG_CACHE_HOME: '/b' })).toBe('/a');
  expect(cacheDir({ XDG_CACHE_HOME: '/b' })).toBe('/b/palier');
  expect(cacheDir({ XDG_CACHE_HOME: '' })).toBe(join(homedir(), '.cache/palier'));
});

describe('the Temporal CLI', () => {
  test('is taken from TEMPORAL_CLI, then PATH, then the cache', async () => {
    const { bin, cache, env } = bareMachine();
    const cached = linkCli(join(cache, 'temporalio-cli/bin/temporal'));
    const onPath = linkCli(join(bin, 'temporal'));
    expect(await findTemporalCli({ ...env, TEMPORAL_CLI: REAL_CLI })).toBe(REAL_CLI);
    expect(await findTemporalCli(env)).toBe(onPath);
    rmSync(onPath);
    script(onPath, 'echo some other program');
    expect(await findTemporalCli(env)).toBe(cached);
  });

  test('is not looked for elsewhere when TEMPORAL_CLI is wrong', async () => {
    const { bin, env } = bareMachine();
    linkCli(join(bin, 'temporal'));
    await expect(findTemporalCli({ ...env, TEMPORAL_CLI: join(bin, 'typo') })).rejects.toMatchObject({
      code: 'setup_failed',
      message: expect.stringContaining(`TEMPORAL_CLI is set to ${join(bin, 'typo')}`),
    });
  });

  test('is installed from conda-forge alone, and of concurrent installations one is kept', async () => {
    const { bin, cache, env } = bareMachine();
    const calls = installConda(bin, 3);
    const expected = join(cache, 'temporalio-cli/bin/temporal');
    expect(await Promise.all([1, 2, 3].map(() => findTemporalCli(env)))).toEqual([expected, expected, expected]);
    expect(readdirSync(join(cache, 'installs'))).toHaveLength(1);
    expect(await findTemporalCli(env)).toBe(expected);
    expect(calls()).toEqual(
      Array(3).fill(expect.stringMatching(/--override-channels --channel conda-forge temporalio-cli$/)),
    );
  });

  test('is installed again when the cached one is broken', async () => {
    const { bin, env } = bareMachine();
    const calls = installConda(bin);
    rmSync(await findTemporalCli(env));
    expect(realpathSync(await findTemporalCli(env))).toBe(realpathSync(REAL_CLI));
    expect(calls()).toHaveLength(2);
  });

  test("is found where the SDK's downloader keeps it", async () => {
    const { cache, env } = bareMachine();
    rmSync(join(cache, DOWNLOAD));
    const downloaded = linkCli(join(cache, DOWNLOAD));
    expect(await downloadTemporalCli(env)).toBe(downloaded);
    expect(await findTemporalCli(env)).toBe(downloaded);
  });

  test('that cannot be had gives each cause and how to install it, and leaves no partial installation', async () => {
    const { bin, cache, env } = bareMachine();
    script(join(bin, 'mamba'), 'echo channel unreachable >&2; exit 1');
    await expect(findTemporalCli(env)).rejects.toMatchObject({
      code: 'setup_failed',
      message: expect.stringMatching(/channel unreachable.*SDK's download.*failed to start.*brew install temporal/s),
    });
    expect(readdirSync(join(cache, 'installs'))).toEqual([]);
  });
});

describe('PostgreSQL', () => {
  test('on PATH is used only if its server is there too', async () => {
    const real = await findPostgres();
    const [clientOnly, complete] = [scratch(), scratch()];
    for (const folder of [clientOnly, complete]) {
      chmodSync(folder, 0o755);
      script(join(folder, 'initdb'), `exec "${real}/initdb" "$@"`);
    }
    script(join(complete, 'postgres'), `exec "${real}/postgres" "$@"`);
    expect(await findPostgres({ PATH: `${clientOnly}:${complete}` })).toBe(complete);
  });
});
