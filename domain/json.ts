import canonicalize from 'canonicalize';
import { messageOf, PalierError } from './errors.ts';
import { markInexact, parseExactly } from './exact-numbers.ts';
import { LIMITS } from './limits.ts';

export { inexactNumberIn, markInexact, parseExactly } from './exact-numbers.ts';

export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

export interface JsonFault {
  code: 'too_large' | 'invalid_request';
  message: string;
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** RFC 8785: the one spelling of a value, over which every digest is taken. */
export function canonical(value: unknown): string {
  return canonicalize(value) ?? 'null';
}

function isPlain(value: object): boolean {
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

function textFault(text: string): string | undefined {
  if (text.includes('\0')) return 'holds a NUL character';
  return text.isWellFormed() ? undefined : 'holds a lone surrogate';
}

const INEXACT = 'holds a number that cannot be held exactly';

function numberFault(number: number): string | undefined {
  if (Number.isNaN(number)) return 'holds the number NaN';
  return Number.isFinite(number) ? undefined : INEXACT;
}

/**
 * A sender in JavaScript has rounded a 64-bit ID before Palier sees it. What gives that away is an integer past 2^53
 * with more digits than the 15 that always survive, which a round amount such as 1e18 does not have.
 */
function inputNumberFault(number: number): string | undefined {
  const isRounded = /^-?\d+$/.test(String(number)) && Number(number.toPrecision(15)) !== number;
  return isRounded && !Number.isSafeInteger(number) ? INEXACT : numberFault(number);
}

/**
 * Says why a value cannot be stored as JSON, or nothing if it can. A field that is `undefined` counts as absent. The
 * walk stops at the limits, so cyclic, deep and huge values are refused quickly.
 */
export function jsonFault(value: unknown, what: string, maxBytes: number = LIMITS.valueBytes): JsonFault | undefined {
  return faultIn(value, what, maxBytes, numberFault);
}

/** As `jsonFault`, for a request or a call: a value that is on its way to a target. */
export function inputFault(value: unknown, what: string): JsonFault | undefined {
  return faultIn(value, what, LIMITS.valueBytes, inputNumberFault);
}

/** No character takes more than three bytes for each of its units. A workflow's sandbox has no `Buffer`. */
function isOver(text: string, maxBytes: number): boolean {
  return 3 * text.length > maxBytes && new TextEncoder().encode(text).length > maxBytes;
}

function faultIn(value: unknown, what: string, maxBytes: number, ofNumber: typeof numberFault): JsonFault | undefined {
  const tooLarge: JsonFault = { code: 'too_large', message: `${what} is over the limit of ${maxBytes} bytes.` };
  const path: string[] = [];
  let bytesAtLeast = 0;

  const fault = (problem: string | undefined): JsonFault | undefined => {
    if (problem === undefined) return undefined;
    const where = path.length > 0 ? ` at ${JSON.stringify(path.slice(0, 8).join('.').slice(0, 200))}` : '';
    const advice = problem === INEXACT ? ' Send it as text, in quotes.' : '';
    return { code: 'invalid_request', message: `${what} ${problem}${where}.${advice}` };
  };

  const visit = (item: unknown): JsonFault | undefined => {
    bytesAtLeast += typeof item === 'string' ? item.length + 2 : 1;
    if (bytesAtLeast > maxBytes) return tooLarge;
    if (item === null || typeof item === 'boolean') return undefined;
    if (typeof item === 'string') return fault(textFault(item));
    if (typeof item === 'number') return fault(ofNumber(item));
    if (typeof item !== 'object') return fault(`holds a value of type ${typeof item}, which is not JSON,`);
    if (path.length >= LIMITS.nestingDepth) return fault(`is nested more than ${LIMITS.nestingDepth} deep`);
    const isList = Array.isArray(item);
    if (!isList && !isPlain(item)) return fault(`holds a ${item.constructor?.name ?? 'class'}, which is not JSON,`);
    for (const [key, child] of isList ? item.entries() : Object.entries(item)) {
      if (child === undefined && !isList) continue;
      path.push(String(key));
      const found = (typeof key === 'string' ? visit(key) : undefined) ?? visit(child);
      if (found) return found;
      path.pop();
    }
    return undefined;
  };

  return visit(value) ?? (isOver(JSON.stringify(value), maxBytes) ? tooLarge : undefined);
}

export function assertJson(value: unknown, what: string): asserts value is Json {
  const fault = inputFault(value, what);
  if (fault) throw new PalierError(fault.code, fault.message);
}

/** Parses JSON text from outside, with or without a byte order mark, and holds it to the limits. */
export function parseJson(text: string, what: string, maxBytes?: number): Json {
  let value: unknown;
  try {
    value = JSON.parse(text.replace(/^\uFEFF/, ''));
  } catch (error) {
    // The parser's own message may quote the text, and with it a secret.
    const cause = messageOf(error).replace(/, (\.\.\.)?".*$/s, '');
    throw new PalierError('malformed_json', `${what} is not valid JSON: ${cause}.`);
  }
  const fault = jsonFault(value, what, maxBytes);
  if (fault) throw new PalierError(fault.code, fault.message);
  return value as Json;
}

/** As `parseJson`, for what may reach a target. It refuses a number that parsing would change. */
export function parseInput(text: string, what: string): Json {
  return parseJson(markInexact(text), what);
}

/** How `JSON.stringify` spells a NUL and half a surrogate pair. A doubled backslash is matched only to be passed over. */
const UNSTORABLE = /\\\\|\\u(?:0000|d[89a-f][\da-f]{2})/g;

function countFields(value: unknown): number {
  if (typeof value !== 'object' || value === null) return 0;
  return Object.values(value).reduce((count: number, child) => count + 1 + countFields(child), 0);
}

/**
 * Turns what a tool or an agent returned into JSON as `JSON.stringify` would, but refuses what that would falsify. With
 * `mend`, a character that cannot be stored becomes U+FFFD, unless two fields would then have one name.
 */
export function toJson(
  value: unknown,
  what: string,
  { mend = false } = {},
): { value: Json; isMended?: true } | { fault: JsonFault } {
  let plain: unknown;
  let mended: unknown;
  try {
    const text = JSON.stringify(value, (_key, item: unknown) => {
      if (typeof item === 'number' && !Number.isFinite(item)) throw new Error(`it holds the number ${item}`);
      const kind = Object.prototype.toString.call(item).slice(8, -1);
      if (['Map', 'Set', 'Promise', 'Response'].includes(kind)) throw new Error(`it holds a ${kind}`);
      return item;
    });
    plain = JSON.parse(text ?? 'null');
    const fit = mend ? text?.replace(UNSTORABLE, (found) => (found === '\\\\' ? found : '\uFFFD')) : text;
    if (fit !== text) mended = JSON.parse(fit);
    if (mended !== undefined && countFields(mended) !== countFields(plain)) mended = undefined;
  } catch (error) {
    const cause = /call stack/.test(messageOf(error))
      ? `it is nested more than ${LIMITS.nestingDepth} deep`
      : messageOf(error).split('\n')[0];
    return { fault: { code: 'invalid_request', message: `${what} is not JSON: ${cause}.` } };
  }
  const fault = jsonFault(mended ?? plain, what);
  if (fault) return { fault };
  return mended === undefined ? { value: plain as Json } : { value: mended as Json, isMended: true };
}

/** Makes text that cannot be refused, such as an error's message, fit to store. */
export function storableText(text: string, maxLength: number): string {
  const cut = text.length > maxLength ? `${text.slice(0, maxLength - 1)}…` : text;
  return cut.toWellFormed().replaceAll('\0', '\uFFFD');
}

/** The value that a text holds as JSON, with its numbers exact, or else the text itself. */
export function jsonIn(text: string): unknown {
  try {
    return parseExactly(text);
  } catch {
    return text;
  }
}
