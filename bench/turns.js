// What keeps a comparison fair: every contender is warmed up alike, and none always goes first.
import { inLanes } from './site.js';
import { RUNS } from './work.js';

const WARM_UP = 60;

export const firstRuns = (count) => Array.from({ length: count }, (_, at) => at % RUNS.length);
export const inTurn = (contenders, turn) => (turn % 2 === 0 ? contenders : contenders.toReversed());

export function warmUp(site, { name, run }) {
  return inLanes(WARM_UP, 10, (at) => {
    site.signal.throwIfAborted();
    return run(`${name}-warm-${at}`, at % RUNS.length);
  });
}

/** Pairs of a contender and a run. They alternate task by task, so a change in the machine's speed meets all alike. */
export function taskByTask(contenders, count, round = 0) {
  return firstRuns(count).flatMap((run, at) => inTurn(contenders, round + at).map((each) => [each, run]));
}
