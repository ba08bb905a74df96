import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const FOLDER = process.env.RECORDED_RUNS ?? fileURLToPath(new URL('../../../shared/recorded-runs', import.meta.url));

/** The path of a file of real agents' runs, which are no part of the project and may be absent. */
export const recorded = (name) => join(FOLDER, name);
