import { isObject } from '../../domain/json.ts';
import type { Call } from './runs.ts';

const REPLACEMENT_PREFIX = 'new_';

/** Lists named `x` and `new_x` say what replaces what by position, so they may be reordered only together. */
function withListsPaired(fields: Record<string, unknown>): Map<string, unknown> {
  const paired = new Map(Object.entries(fields));
  for (const [name, old] of Object.entries(fields)) {
    const replacements = fields[REPLACEMENT_PREFIX + name];
    if (!Array.isArray(old) || !Array.isArray(replacements) || old.length !== replacements.length) continue;
    paired.set(
      name,
      old.map((item, at) => ({ item, replacement: replacements[at] })),
    );
  }
  return paired;
}

/** One spelling for all values that differ only in the order of keys and list items, or in the case of text. */
function spell(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(spell).sort()}]`;
  if (!isObject(value)) return JSON.stringify(typeof value === 'string' ? value.toLowerCase() : value);
  const fields = [...withListsPaired(value)].map(([name, field]) => `${JSON.stringify(name)}:${spell(field)}`);
  return `{${fields.sort()}}`;
}

const keyOf = ({ tool, args }: Call): string => `${tool} ${spell(args)}`;

/** The writes that a run should still make. */
export class ExpectedWrites {
  readonly #left = new Map<string, number>();

  constructor(groundTruth: readonly Call[]) {
    for (const key of groundTruth.map(keyOf)) this.#left.set(key, (this.#left.get(key) ?? 0) + 1);
  }

  includes(call: Call): boolean {
    return (this.#left.get(keyOf(call)) ?? 0) > 0;
  }

  /** Only for a write that happened: one that was stopped or refused is still to be made. */
  useUp(call: Call): void {
    const key = keyOf(call);
    const left = this.#left.get(key);
    if (left) this.#left.set(key, left - 1);
  }
}
