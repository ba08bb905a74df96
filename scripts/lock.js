import { readlinkSync, rmSync, symlinkSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

const WAIT_MS = 5 * 60_000;

/** Runs `work` while no other process holds the lock: a link whose target is its holder's PID. */
export async function withLock(path, work) {
  const deadline = Date.now() + WAIT_MS;
  while (!acquire(path)) {
    if (Date.now() > deadline) throw new Error(`Another build still holds ${path}. If none runs, remove that file.`);
    await sleep(100);
  }
  try {
    return await work();
  } finally {
    rmSync(path, { force: true });
  }
}

function acquire(path) {
  try {
    symlinkSync(String(process.pid), path);
    return true;
  } catch (error) {
    if (error.code !== 'EEXIST') throw error;
  }
  if (isAbandoned(path)) rmSync(path, { force: true });
  return false;
}

function isAbandoned(path) {
  try {
    const holder = Number(readlinkSync(path));
    process.kill(holder, 0);
    return holder === process.pid;
  } catch (error) {
    return error.code === 'ESRCH';
  }
}
