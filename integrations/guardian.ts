import { spawn } from 'node:child_process';

/** How long an orphan has to stop by itself, in tenths of a second. */
const ORPHAN_GRACE_TENTHS = 30;

// The pipe on standard input closes however this process dies, so `read` fails exactly when the child is orphaned.
const SCRIPT = `
read -r _ && exit 0
kill -s "$2" "$1"
kill -s CONT -- "-$1"
waited=0
while kill -s 0 "$1" && [ "$waited" -lt ${ORPHAN_GRACE_TENTHS} ]; do sleep 0.1; waited=$((waited + 1)); done
kill -s KILL -- "-$1"
[ -z "$3" ] || rm -rf -- "$3"
`;

/**
 * Starts a shell that ends the process group of `pid`, and removes `scratchDir`, if this process dies first.
 * Returns the function that dismisses it, or nothing if the shell could not be started.
 */
export function guard(pid: number, stopSignal: NodeJS.Signals, scratchDir = ''): (() => void) | undefined {
  const args = ['-c', SCRIPT, 'palier-guardian', String(pid), stopSignal.replace('SIG', ''), scratchDir];
  const guardian = spawn('/bin/sh', args, {
    detached: true,
    cwd: '/',
    env: { PATH: `/usr/bin:/bin:${process.env.PATH ?? ''}` },
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  // A failed start shows as a missing PID, and a guardian that is gone needs no dismissal.
  guardian.on('error', () => {});
  if (guardian.pid === undefined) return undefined;
  guardian.stdin.on('error', () => {});
  guardian.unref();
  return () => guardian.stdin.end('\n');
}
