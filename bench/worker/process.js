import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';

const BIN = fileURLToPath(new URL('../../bin/palier.js', import.meta.url));
const CONFIG = fileURLToPath(new URL('./palier.config.js', import.meta.url));

/** Starts `palier worker` with one of the agents of the config beside this file. */
export async function startWorkerProcess(site, { databaseUrl, secretKey }, agent) {
  const settings = {
    PALIER_DATABASE_URL: databaseUrl,
    PALIER_SECRET_KEY: secretKey,
    TEMPORAL_ADDRESS: site.temporalAddress,
  };
  const env = { PATH: process.env.PATH, RECORDED_RUNS: process.env.RECORDED_RUNS, BENCH_AGENT: agent, ...settings };
  const child = spawn(process.execPath, [BIN, 'worker', '--config', CONFIG], {
    env,
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const ended = once(child, 'close');
  const kill = () => Promise.all([ended, child.kill('SIGKILL')]);
  site.atEnd(kill);
  let log = '';
  await new Promise((resolve, reject) => {
    child.stderr.on('data', (text) => {
      log = (log + text).slice(-4000);
      if (log.includes('The worker is ready')) resolve();
    });
    void ended.then(() => {
      const error = new Error(`The worker ended:\n${log}`);
      if (!child.killed) site.fail(error);
      reject(error);
    });
  });
  const residentMb = () => Math.round(Number(execFileSync('ps', ['-o', 'rss=', '-p', String(child.pid)])) / 1024);
  return { kill, residentMb };
}
