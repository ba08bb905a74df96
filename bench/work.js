// The calls that every contender makes: recorded ones, or a generated mix of the same shape.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const RECORDED_RUNS =
  process.env.RECORDED_RUNS ?? fileURLToPath(new URL('../../shared/recorded-runs', import.meta.url));
const FILES = ['retail.jsonl', 'airline.gpt-4o.jsonl'].map((name) => join(RECORDED_RUNS, name));

function recorded() {
  const [retail, airline] = FILES.map((file) =>
    readFileSync(file, 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line).steps),
  );
  // In turn, so that any stretch of runs has both kinds.
  return retail.flatMap((steps, at) => [steps, airline[at]]).filter((steps) => steps.length > 0);
}

/** Runs of 3 to 10 calls, of which about one in five writes, with results of about 700 bytes. */
function generated() {
  const stepOf = (run, at) => {
    const write = (run + at) % 5 === 4;
    const args = { id: `order-${run}-${at}` };
    return {
      tool: `${write ? 'change' : 'get'}_${at % 6}`,
      args,
      result: JSON.stringify({ ...args, text: 'x'.repeat(660) }),
      write,
    };
  };
  return Array.from({ length: 200 }, (_, run) => Array.from({ length: 3 + (run % 8) }, (_, at) => stepOf(run, at)));
}

export const SOURCE = FILES.every(existsSync) ? 'recorded' : 'generated';
export const RUNS = SOURCE === 'recorded' ? recorded() : generated();

/** An instant decision. The call's place is part of its input, so that no run repeats itself. */
export function decide(run, at) {
  const step = RUNS[run][at];
  return step ? { call: step.tool, input: { run, at, args: step.args } } : { done: at };
}

/** Counts what really ran, so that a contender cannot be quick by leaving calls out. */
export const counter = { calls: 0 };

/** An instant tool. */
export function callTool({ run, at }) {
  counter.calls += 1;
  return RUNS[run][at].result;
}
