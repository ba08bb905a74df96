export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export const TOO_LARGE = 'That is too large to be kept exactly.';

/** Parsing JSON rounds a long number without a word, and turns `1e999` into a value that is sent as `null`. */
export function holdsInexact(value: unknown): boolean {
  if (typeof value === 'number') return Math.abs(value) > Number.MAX_SAFE_INTEGER;
  return typeof value === 'object' && value !== null && Object.values(value).some(holdsInexact);
}

/** A result as a person typed it. What is not JSON is taken as text. */
export function outputOf(typed: string | undefined): unknown {
  if (typed === undefined) return undefined;
  let value: unknown;
  try {
    value = JSON.parse(typed);
  } catch {
    return typed;
  }
  if (holdsInexact(value))
    throw new Error('The result holds a number that is too large to be kept exactly. Put it in quotation marks.');
  return value;
}
