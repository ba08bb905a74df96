// The recorded office runs, which are not part of the project.
import { readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

const FOLDER = resolve(
  process.env.RECORDED_RUNS ?? fileURLToPath(new URL('../../../shared/recorded-runs', import.meta.url)),
);

export const VERSIONS = ['gpt-4', 'gpt-4-alltools', 'gpt-3.5'];
export const logOf = (version) => join(FOLDER, `office.${version}.jsonl`);

/** The tools that the ground truth of a version's log expects to write. */
export function writesOf(version) {
  const runs = readFileSync(logOf(version), 'utf8').trim().split('\n');
  const expected = runs.flatMap((line) => JSON.parse(line).ground_truth);
  return [...new Set(expected.filter((call) => call.write).map((call) => call.tool))].sort();
}
