import type { Json } from './json.ts';
import { isObject } from './json.ts';
import { MASK } from './lists.ts';
import { replacerOf } from './occurrences.ts';

export { MASK };

const SECRET_NAME =
  '(?:pass(?:word|wd|phrase)|secret|(?:api|access|secret|private)[_-]?key|(?:access|auth|api|refresh|id|session|bearer)[_-]?token|cv[cv]2?)';

/** A field whose name says that it holds a secret. */
const SECRET_FIELD = new RegExp(`(?:${SECRET_NAME}|^authorization|^token|^cookie)$`, 'i');

// The first group of each shape is kept and the rest is masked. No shape backtracks beyond a fixed length, since an
// agent chooses the text.
const SHAPES: readonly RegExp[] = [
  /()-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[^-]*(?:-----END [A-Z ]{0,20}PRIVATE KEY-----)?/g,
  /(\bBearer[ \t]{1,4})(?![a-z]{1,15}\.?(?![\w.~+/=-]))[\w.~+/=-]{6,}/gi,
  /(\bAuthorization["']?[:=] ?["']?(?:Basic|Token) )[\w+/=.-]+/gi,
  /(:\/\/[^\s:/@"]{0,256}:)[^\s/"]{1,256}(?=@)/g,
  /()(?<![\w-])eyJ[\w-]{8,4096}\.[\w-]{8,8192}\.[\w-]*/g,
  /()(?<![A-Za-z0-9])(?:sk-|[srp]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|whsec_|npm_|plr_|AIza)[\w-]{16,}/g,
  /()\b(?:AKIA|ASIA)[0-9A-Z]{16}\b/g,
  new RegExp(`(${SECRET_NAME}\\\\?["'] ?: ?\\\\?["'])[^"'\\\\]+`, 'gi'),
  new RegExp(`((?:${SECRET_NAME}|\\btoken)=|(?:x-api-key|\\bpassword): ?)(?!\\[masked\\])[^\\s&"'\\\\]+`, 'gi'),
];

const CARD = /(?<!\w|\d\.)[2-6]\d{3}(?:\d{9,15}|([ -])(?:\d{4}\1\d{4}\1\d{4}|\d{6}\1\d{4,5}))(?!\w|\.\d)/g;

function passesLuhn(text: string): boolean {
  const digits = [...text.replace(/\D/g, '')].reverse().map(Number);
  return (
    digits.reduce((sum, digit, at) => sum + (at % 2 ? ((digit * 2) % 10) + Number(digit > 4) : digit), 0) % 10 === 0
  );
}

function maskCards(text: string): string {
  let masked = '';
  let copied = 0;
  CARD.lastIndex = 0;
  for (let match = CARD.exec(text); match; match = CARD.exec(text)) {
    if (passesLuhn(match[0])) {
      masked += text.slice(copied, match.index) + MASK;
      copied = CARD.lastIndex;
    } else {
      // A card number may start at a later group of this candidate.
      CARD.lastIndex = match.index + 1;
    }
  }
  return masked + text.slice(copied);
}

export function isSecretField(name: string): boolean {
  return name.length <= 200 && SECRET_FIELD.test(name);
}

/** Masks bearer tokens, API keys, private keys, card numbers, and passwords in URLs and `name=value` pairs. */
export function maskShapes(text: string): string {
  if (text.length < 7) return text;
  return maskCards(SHAPES.reduce((masked, shape) => masked.replace(shape, `$1${MASK}`), text));
}

/** Shorter values would match all over ordinary text, so they are masked only in their own field. */
const MIN_ECHO_LENGTH = 4;

/** A shorter secret could be found by typing guesses and seeing which one is masked. */
const MIN_UNGUESSABLE_LENGTH = 16;

/** The values of a call that a tool's `secrets` paths can point into. */
export type Part = 'input' | 'output' | 'facts' | 'preview';
const PARTS: readonly string[] = ['input', 'output', 'facts', 'preview'];

type Path = readonly string[];

/** The declared paths that apply to one part. A path with no part's name in front applies to every part. */
export function pathsFor(secrets: readonly string[], part: Part): string[] {
  return secrets.flatMap((path) => {
    const [first = '', ...rest] = path.split('.');
    // `input.pin` could also mean a field named `input`, so that reading is kept beside the other.
    return PARTS.includes(first) && first === part ? [rest.join('.'), path] : [path];
  });
}

function parsePaths(paths: readonly string[]): Path[] {
  return paths.map((path) => path.split(/[.[\]]+/).filter(Boolean));
}

/** What remains of each path below a key. A path passes through a list without naming an index. */
function descend(paths: readonly Path[], key: string, inList: boolean): readonly Path[] {
  const named = paths.filter(([first]) => first === key || first === '*').map((path) => path.slice(1));
  if (!inList || named.length === 0) return inList ? paths : named;
  // Wildcards reach the same remainder in many ways, whose number would multiply with each list inside a list.
  return [...new Map([...named, ...paths].map((path) => [path.join('.'), path])).values()];
}

/** Rebuilds a value, passing each declared or secret-named field to `secret`, and each other leaf and key to `text`. */
function rewrite(
  value: Json,
  paths: readonly Path[],
  secret: (value: Json) => Json,
  text: (text: string) => string,
  name: (key: string) => string = text,
): Json {
  if (value === null) return null;
  if (paths.some((path) => path.length === 0)) return secret(value);
  if (typeof value === 'boolean') return value;
  if (Array.isArray(value))
    return value.map((item, at) => rewrite(item, descend(paths, String(at), true), secret, text, name));
  if (typeof value === 'object') {
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => {
        const named = isSecretField(key) && (typeof item === 'string' || typeof item === 'number');
        return [name(key), named ? secret(item) : rewrite(item, descend(paths, key, false), secret, text, name)];
      }),
    );
  }
  const masked = text(String(value));
  return masked === String(value) ? value : masked;
}

/** A text, a number or a key within a value. */
export interface Leaf {
  text: string;
  /** The keys above it, without the places in lists. */
  keys: readonly string[];
  isKey: boolean;
  /** Whether one of the paths leads to it, or to something above it. */
  isCovered: boolean;
}

export function leavesOf(whole: Json, paths: readonly string[] = []): Leaf[] {
  const found: Leaf[] = [];
  const visit = (value: Json, keys: readonly string[], left: readonly Path[], isAbove: boolean): void => {
    const isCovered = isAbove || left.some((path) => path.length === 0);
    if (typeof value === 'string' || typeof value === 'number')
      found.push({ text: String(value), keys, isKey: false, isCovered });
    if (typeof value !== 'object' || value === null) return;
    const isList = Array.isArray(value);
    for (const [key, item] of Object.entries(value)) {
      if (!isList) found.push({ text: key, keys, isKey: true, isCovered });
      visit(item, isList ? keys : [...keys, key], isCovered ? [] : descend(left, key, isList), isCovered);
    }
  };
  visit(whole, [], parsePaths(paths), paths.includes('*'));
  return found;
}

/** Whether a path leads to a field, or into an empty list. */
export function hasPath(whole: Json, path: string): boolean {
  const leads = (value: Json, left: readonly Path[]): boolean => {
    if (left.some(({ length }) => length === 0)) return true;
    if (left.length === 0 || typeof value !== 'object' || value === null) return false;
    const isList = Array.isArray(value);
    if (isList && value.length === 0) return true;
    return Object.entries(value).some(([key, item]) => leads(item, descend(left, key, isList)));
  };
  return leads(whole, parsePaths([path]));
}

function leaves(value: Json): string[] {
  if (typeof value === 'string' || typeof value === 'number') return [String(value)];
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(leaves) : [];
}

/** The values in a value's secret fields, so that they can be masked wherever else they are repeated. */
export function secretValues(value: Json, paths: readonly string[]): string[] {
  const found: string[] = [];
  const collect = (secret: Json): Json => {
    for (const leaf of leaves(secret)) if (leaf.length >= MIN_ECHO_LENGTH) found.push(leaf);
    return null;
  };
  rewrite(value, parsePaths(paths), collect, (text) => text);
  return found;
}

export interface Masker {
  text(text: string): string;
  value(value: Json, paths?: readonly string[]): Json;
}

function spellingsOf(known: readonly string[]): string[] {
  return [...new Set(known.flatMap((value) => [value, encodeURIComponent(value), JSON.stringify(value).slice(1, -1)]))];
}

/** Masks declared fields, the usual shapes of secrets, and every repetition of the `known` secret values. */
export function createMasker(known: readonly string[] = []): Masker {
  const maskKnown = replacerOf(spellingsOf(known), MASK);
  const text = (raw: string): string => maskShapes(maskKnown(raw));
  return { text, value: (value, paths = []) => rewrite(value, parsePaths(paths), () => MASK, text) };
}

export function unguessable(known: readonly string[]): string[] {
  return known.filter((secret) => secret.length >= MIN_UNGUESSABLE_LENGTH);
}

const [DIGIT, CAPITAL, LETTER, SIGN] = [0, 1, 2, 3];

function kindOf(char: string): number {
  if (/\p{L}/u.test(char)) return /\p{Lu}/u.test(char) ? CAPITAL : LETTER;
  return /\d/.test(char) ? DIGIT : SIGN;
}

const isLetter = (kind: number | undefined): boolean => kind === CAPITAL || kind === LETTER;

/** A tree of the secrets' kinds of character. Where one ends, `rank` says which of several wins: the lowest. */
interface Outline {
  after: Outline[];
  rank?: number;
  isWord?: boolean;
}

/** Masks whatever has digits, capitals, other letters and signs where a secret has. A plain word matches only words. */
function lookAlikeMaskerOf(secrets: readonly string[]): (text: string) => string {
  if (secrets.length === 0) return (text) => text;
  const root: Outline = { after: [] };
  for (const [rank, secret] of secrets.toSorted((a, b) => b.length - a.length).entries()) {
    const kinds = Array.from(secret, kindOf);
    let last = root;
    for (const kind of kinds) {
      last.after[kind] ??= { after: [] };
      last = last.after[kind];
    }
    last.rank ??= rank;
    last.isWord = kinds.every(isLetter);
  }

  const lengthAt = (kinds: readonly number[], start: number): number => {
    let [length, best] = [0, Infinity];
    let node = root.after[kinds[start] as number];
    for (let end = start + 1; node; node = node.after[kinds[end++] ?? SIGN + 1]) {
      const isInsideWord = node.isWord && ((start > 0 && isLetter(kinds[start - 1])) || isLetter(kinds[end]));
      if (node.rank !== undefined && node.rank < best && !isInsideWord) [length, best] = [end - start, node.rank];
    }
    return length;
  };
  return (text) => {
    const kinds = Array.from(text, kindOf);
    let [masked, copied] = ['', 0];
    for (let at = 0, offset = 0; at < kinds.length; ) {
      const start = offset;
      const length = text.startsWith(MASK, start) ? MASK.length : lengthAt(kinds, at);
      for (const end = at + (length || 1); at < end; at += 1)
        offset += Number(text.codePointAt(offset)) > 0xffff ? 2 : 1;
      if (length > 0) [masked, copied] = [masked + text.slice(copied, start) + MASK, offset];
    }
    return masked + text.slice(copied);
  };
}

/** For what people type. It masks all that looks like a short secret, so that a right guess shows as a wrong one does. */
export function createTypedMasker(known: readonly string[]): Masker {
  const exact = createMasker(unguessable(known));
  const maskLookAlikes = lookAlikeMaskerOf(spellingsOf(known.filter(({ length }) => length < MIN_UNGUESSABLE_LENGTH)));
  const text = (raw: string): string => maskLookAlikes(exact.text(raw));
  return { text, value: (value, paths = []) => rewrite(value, parsePaths(paths), () => MASK, text, exact.text) };
}

const MAX_SEEN_SECRETS = 10_000;
const seenSecrets = new Set<string>();
/** Every log line uses it, so it is made anew only after a new secret. */
let seenMasker: Masker | undefined;

/** Tells this process's log of secrets that the user's code has in hand, and may put into any error. */
export function rememberSecrets(secrets: readonly string[]): void {
  for (const secret of secrets) {
    if (!seenSecrets.delete(secret)) seenMasker = undefined;
    seenSecrets.add(secret);
  }
  for (const oldest of seenSecrets) {
    if (seenSecrets.size <= MAX_SEEN_SECRETS) break;
    seenSecrets.delete(oldest);
  }
}

export function maskerOfSeenSecrets(): Masker {
  seenMasker ??= createMasker([...seenSecrets]);
  return seenMasker;
}

/** The fields in which a value and its masked form differ, with the value that each hides. */
export function hiddenFields(value: Json, masked: Json | undefined, path: string): Map<string, Json> {
  if (typeof value !== 'object' || value === null || typeof masked !== 'object' || masked === null) {
    return new Map(value === masked ? [] : [[path, value]]);
  }
  if (isObject(value) && Object.keys(value).some((key) => !Object.hasOwn(masked, key))) return new Map([[path, value]]);
  const shown = new Map(Object.entries(masked));
  return new Map(
    Object.entries(value).flatMap(([key, item]) => [...hiddenFields(item, shown.get(key), `${path}.${key}`)]),
  );
}
