import { LRUCache } from 'lru-cache';
import type { Leaf } from '../../domain/masking.ts';
import { compact, isSameText, type Spelling, spellingOf } from './spelling.ts';

// Whether a value stands, whole, in a text or a field. Part of something else is not the value, and neither is a small
// number that means something else. Every pattern here is bounded, since outsiders choose the text.

export type Span = [start: number, end: number];

/** Beyond this a value is found only as a whole field. */
const LONGEST_SOUGHT = 2000;
/** In one text. Past these a value is not found, which is the safe mistake. */
const MOST_PLACES = 100;
const AROUND = 80;

/** Scripts without spaces run straight on into a number or an address. */
const WORD = String.raw`(?![\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}ー])[\p{L}\p{N}\p{M}]`;
const JOINS_BEFORE = new RegExp(String.raw`(?:${WORD}[.'’/-]{0,2}|[_@+%&~\p{Cf}]|://)$`, 'u');
const JOINS_AFTER = new RegExp(String.raw`^(?:(?!['’]s\b)[.'’/@+_%&~#=?\p{Cf}-]{0,2}${WORD}|[_@])`, 'u');

function isWhole(text: string, [start, end]: Span, value: Spelling): boolean {
  // Some logs hold a line break as the two characters that stand for it.
  const before = text
    .slice(Math.max(0, start - AROUND), start)
    .replace(/\\[nrt]$/, ' ')
    .replace(/(\w)#$/, '$1 ');
  const after = text.slice(end, end + AROUND);
  if (/\d$/.test(text.slice(start, end)) && /^:\d/.test(after)) return false;
  const isAmongThousands = /^,\d{3}(?!\d)/.test(after) || (end - start === 3 && /(?<!\d)\d{1,3},$/.test(before));
  if (value.is === 'number' && end - start <= 3 && isAmongThousands && !/\[[\d,]*$/.test(before)) return false;
  if (/\d:$/.test(before) || (value.is === 'link' && /^(:\d|[,;!*$:(]\w)/.test(after))) return false;
  const isInLink = /(:\/\/|www\.)[^\s"'<>()]*$/.test(before);
  // An order's ID is often given as the end of its link.
  if (isInLink)
    return (
      (value.is === 'text' || value.is === 'account' || value.is === 'number') &&
      /[/=]$/.test(before) &&
      !/^[.-]?\w/.test(after)
    );
  return !JOINS_BEFORE.test(before) && !JOINS_AFTER.test(after);
}

const GROUPED =
  /(?<![\w+])(?:[a-z]{2}\d\d(?:[ \u00a0-](?:[A-Z\d]{4}|\w{0,3}\d\w{0,3})\b){2,9}|\+?\(?\d{1,12}\)?(?:[ \u00a0-]\(?\d{1,12}\)?(?![\w:]|[.,]\d)){1,9}|\+\d{1,3}(?:\.\d{1,4}){2,6})/gi;

function passesIbanCheck(iban: string): boolean {
  const digits = [...iban.slice(4), ...iban.slice(0, 4)].map((char) => Number.parseInt(char, 36)).join('');
  return BigInt(digits) % 97n === 1n;
}

/** A word or an amount may follow an IBAN. Its check digits say where it ends, or else the lengths of its groups. */
function ibanIn(found: string): string {
  const groups = found.split(/[ \u00a0-]/);
  const valid = groups.findIndex(
    (_, at) =>
      at >= 3 &&
      passesIbanCheck(
        groups
          .slice(0, at + 1)
          .join('')
          .replaceAll('_', ''),
      ),
  );
  const short = groups.findIndex((group) => group.length < 4);
  const last =
    valid >= 0
      ? valid
      : Math.min(
          short < 0 ? Infinity : short,
          groups.findLastIndex((group) => /\d/.test(group)),
        );
  return found.slice(0, groups.slice(0, last + 1).join(' ').length);
}

/** The numbers that are written in groups. Two groups may as well be two numbers, so each still counts by itself. */
export function groupedIn(text: string): { compact: string; span: Span; isOne: boolean }[] {
  return [...text.matchAll(GROUPED)].map(({ 0: found, index }) => {
    const number = /^[a-z]/i.test(found) ? ibanIn(found) : found;
    const lengths = number.split(/[ \u00a0-]/).map(({ length }) => length);
    const isOne = /^\D/.test(number) || (lengths.length > 2 && lengths.every((length) => length <= 4));
    return { compact: compact(number), span: [index, index + number.length], isOne };
  });
}

/** A call may seek hundreds of values in one long text. */
const groupedByValue = new LRUCache<string, Map<string, Span[]>>({
  maxSize: 2 ** 22,
  sizeCalculation: (_found, text) => text.length + 100,
  memoMethod(text) {
    const found = new Map<string, Span[]>();
    for (const { compact, span } of groupedIn(text)) {
      const spans = found.get(compact) ?? [];
      if (spans.length < MOST_PLACES) found.set(compact, [...spans, span]);
    }
    return found;
  },
});

const MONTH =
  '(?:jan|feb|mar|apr|may|jun|jul|aug|sep|sept|oct|nov|dec|january|february|march|april|june|july|august|september|october|november|december)';
const MONEY = '(?:[$€£¥%°]|(?:usd|eur|gbp|chf|dollars?|euros?|pounds?|cents?|percent)\\b)';
const IN_DATE_OR_AMOUNT = {
  before: new RegExp(String.raw`(?:\b${MONTH}\.?(?: \d\d?(?:st|nd|rd|th)?,?)?|[$€£¥]|\b(?:usd|eur|gbp|chf))\s?$`, 'i'),
  after: new RegExp(
    String.raw`^(?:\.? (?:of )?${MONTH}\b|\s?${MONEY}|\s?[ap]\.?m\b| (?:o'clock|sec|min|hour|day|week|month|year|time)s?\b| (?:minute|second)s?\b)`,
    'i',
  ),
};
/** Before a small number, these make it a count, a time or a day. */
const NO_LABEL =
  /^(?:at|on|in|by|of|to|for|from|the|all|about|than|last|next|first|top|over|under|until|since|after|before|every|only|[a-z]+day)$/i;
const COUNTED =
  /^ (?:people\b|(?!is\b|was\b|has\b|as\b|its\b|this\b|needs\b|does\b|looks\b|seems\b|thanks\b|unless\b)[a-z]{2,20}s\b)/;

/** Whether a number in prose may be an ID, as in "file 13" or "files 12 and 13", and not in "June 13" or "13 files". */
function readsAsId(text: string, [start, end]: Span, argument: string): boolean {
  const before = text
    .slice(Math.max(0, start - AROUND), start)
    .replace(/(?:#?\d+(?:, ?(?:and |or )?| and | or | & )){1,20}$/, '');
  const after = text.slice(end, end + AROUND);
  if (before.endsWith('#')) return true;
  if (IN_DATE_OR_AMOUNT.before.test(before) || IN_DATE_OR_AMOUNT.after.test(after.replace(/^ may\b/, ''))) return false;
  const label = /(\p{L}+)\W{0,3}$/u.exec(before)?.[1];
  if ([...ID_WORDS, ...wordsOf(argument)].includes(String(label).toLowerCase())) return true;
  return end - start > 3 || !(COUNTED.test(after) || NO_LABEL.test(label ?? ''));
}

const wordsOf = (name: string): string[] =>
  name
    .replace(/([a-z])([A-Z])/g, '$1 $2')
    .toLowerCase()
    .split(/[^a-z]+/)
    .filter(Boolean)
    .map((word) => word.replace(/s$/, ''));
const ID_WORDS = ['id', 'number', 'no', 'nr', 'num', 'ref', 'reference', 'key', 'code'];
const MEASURES =
  /^(amount|total|price|cost|cent|balance|count|qty|quantity|size|length|duration|age|day|month|year|hour|minute|page|limit|score)$/;

export function isMeasure({ keys }: Leaf): boolean {
  return wordsOf(keys.at(-1) ?? '').some((word) => MEASURES.test(word));
}

/** Whether a field that holds a number may be an ID. For a small one, its name has to say so. */
function holdsId({ keys, text }: Leaf, argument: string): boolean {
  const words = wordsOf(keys.at(-1) ?? 'id');
  const names = [...ID_WORDS, ...wordsOf(argument)];
  if (words.some((word) => MEASURES.test(word) && !names.includes(word))) return false;
  return (
    text.length > 3 || words.some((word) => names.includes(word) || ['objective', 'message', 'input'].includes(word))
  );
}

const literal = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|/]/g, '\\$&');

function patternOf(value: Spelling): RegExp | undefined {
  const source =
    value.is === 'link'
      ? `(?:https?://)?${literal(value.host)}${value.rest.startsWith('/') ? '' : '/?'}${literal(value.rest)}${value.rest ? '/?' : ''}`
      : value.is === 'account'
        ? `${literal(value.compact)}|${literal(value.text)}`
        : literal(value.text).replaceAll(' ', '\\s{1,4}');
  // Without the flag u, no other letter passes for an ASCII one in another case.
  return source.length <= LONGEST_SOUGHT ? new RegExp(source, 'gi') : undefined;
}

function isSame(value: Spelling, other: Spelling): boolean {
  if (value.is === 'link') return other.is === 'link' && other.host === value.host && other.rest === value.rest;
  if (value.is === 'account') return other.is === 'account' && other.compact === value.compact;
  return other.is === value.is && isSameText(value.text, other.text);
}

/** Gives the function that says where a value stands in a leaf. `argument` names what the value is for. */
export function finderOf(text: string, argument: string): (leaf: Leaf) => Span | undefined {
  const value = spellingOf(text);
  const pattern = patternOf(value);
  const mayBeGrouped = /\d/.test(text) && value.is !== 'address' && value.is !== 'link';
  return (leaf) => {
    const within = leaf.text.normalize('NFC');
    if (within.length <= 2 * text.length + 20 && isSame(value, spellingOf(within)))
      return value.is !== 'number' || leaf.isKey || holdsId(leaf, argument) ? [0, within.length] : undefined;
    const spans: Span[] = [];
    for (const { 0: found, index } of pattern ? within.matchAll(pattern) : []) {
      if (isSame(value, spellingOf(found))) spans.push([index, index + found.length]);
      if (spans.length === MOST_PLACES) break;
    }
    if (value.is === 'account') spans.push(...(groupedByValue.memo(within).get(value.compact) ?? []));
    const isPart = ([start, end]: Span): boolean => {
      const from = Math.max(0, start - 2 * AROUND);
      return (mayBeGrouped ? groupedIn(within.slice(from, end + 2 * AROUND)) : []).some(({ isOne, span }) => {
        const [first, last] = [from + span[0], from + span[1]];
        return isOne && first < end && start < last && (first < start || end < last);
      });
    };
    return spans.find(
      (span) =>
        isWhole(within, span, value) && (value.is !== 'number' || readsAsId(within, span, argument)) && !isPart(span),
    );
  };
}
