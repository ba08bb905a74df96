import { type Json, jsonFault, jsonIn } from '../../domain/json.ts';
import { LIMITS } from '../../domain/limits.ts';
import { type Leaf, leavesOf, pathsFor } from '../../domain/masking.ts';
import { LINKS, Origin, type Sensitive, type ValueOrigin } from '../../domain/origins.ts';
import { finderOf, isMeasure, type Span } from './matching.ts';
import { type Probe, probeOf, Sieve } from './sieve.ts';
import { linksIn, recipientsIn, spellingOf } from './spelling.ts';

// Where each sensitive value of a call came from. What agents write is never a source, and a result does not vouch for
// a value that an agent had put there, so no value gains trust by travelling.

export type SensitiveValue = Pick<ValueOrigin, 'argument' | 'kind' | 'value'>;

export interface Traced<Place = unknown> extends SensitiveValue {
  origin: Origin;
  /** That of its source. */
  place?: Place;
}

export const TOO_MANY_VALUES = `The call has over ${LIMITS.sensitiveValues} identifiers, destinations and links.`;

/** A key is a value too where it is no field's name, as in a map from accounts to amounts. */
function isValue({ text, isKey }: Leaf): boolean {
  return isKey
    ? (/[@/\d]/.test(text) && spellingOf(text).is !== 'text') || linksIn(text).length > 0
    : text.trim() !== '';
}

/** The values of an input that its tool declares. If it has a destination, it is a message, so its links are among them. */
export function sensitiveValuesIn(input: Json, sensitive: Sensitive): SensitiveValue[] {
  const textsAt = (paths: string[], isCovered = true): string[] =>
    leavesOf(input, pathsFor(paths, 'input')).flatMap((leaf) =>
      leaf.isCovered === isCovered && isValue(leaf) ? leaf.text : [],
    );
  const declared = Object.entries(sensitive);
  const valued = declared.flatMap(([argument, kind]) => (kind === 'message' ? [] : [{ argument, kind }]));
  const prose = valued.some(({ kind }) => kind === 'destination')
    ? textsAt(
        valued.map(({ argument }) => argument),
        false,
      )
    : textsAt(declared.flatMap(([argument, kind]) => (kind === 'message' ? argument : [])));
  return [
    ...valued.flatMap(({ argument, kind }) =>
      [...new Set(textsAt([argument]).flatMap(recipientsIn))].map((value) => ({ argument, kind, value })),
    ),
    ...[...new Set(prose.flatMap(linksIn))].map((value) => ({ argument: LINKS, kind: 'link' as const, value })),
  ];
}

/** Its letters and digits alone, so that a value is recognised however a tool has respelt it. */
function wordsIn(text: string): string[] {
  const plain = text
    .replace(/%[2-7][\da-f]/gi, decodeURIComponent)
    .normalize('NFKC')
    .toLowerCase()
    .replace(/^(https?:\/\/|mailto:)|\\[nrt]/g, ' ');
  return plain.match(/[a-z\d]+|[\p{L}\p{N}]/gu) ?? [];
}

/** Shorter than this, a skeleton turns up by chance. */
const SHORTEST_SKELETON = 6;

class Sought {
  readonly find: (leaf: Leaf) => Span | undefined;
  readonly probe: Probe;
  readonly skeleton: string;

  constructor({ value, argument }: SensitiveValue, tool: string) {
    this.find = finderOf(value, `${argument} ${tool}`);
    this.probe = probeOf(value);
    this.skeleton = wordsIn(value).join('');
  }
}

/** An input that an agent gave a tool. */
export class Written {
  readonly #read: () => Json;
  /** Its words run together, and where each begins and ends. */
  #words: { joined: string; bounds: Set<number> } | undefined;

  constructor(read: () => Json) {
    this.#read = read;
  }

  /** Also if it holds the value in pieces, or spelt otherwise. */
  holds({ skeleton, find }: Sought): boolean {
    if (!this.#words) {
      const leaves = leavesOf(this.#read()).sort((a, b) => Number(a.isKey) - Number(b.isKey));
      const words = leaves.flatMap(({ text }) => wordsIn(text));
      let end = 0;
      const bounds = new Set([0]);
      for (const { length } of words) {
        end += length;
        bounds.add(end);
      }
      this.#words = { joined: words.join(''), bounds };
    }
    const { joined, bounds } = this.#words;
    if (!joined.includes(skeleton)) return false;
    if (skeleton.length < SHORTEST_SKELETON) {
      const isJustThat = (leaf: Leaf): boolean => wordsIn(leaf.text).join('') === skeleton && !isMeasure(leaf);
      return leavesOf(this.#read()).some((leaf) => find(leaf) || isJustThat(leaf));
    }
    for (const start of bounds)
      if (bounds.has(start + skeleton.length) && joined.startsWith(skeleton, start)) return true;
    return false;
  }
}

/** What a person gave as an input, or said of one. It vouches for no value that the agent had put there. */
export function personSource<Place>(place: Place, read: () => Json, proposed: () => Json): Source<Place> {
  const echoOf = { holds: ({ find }: Sought) => leavesOf(proposed()).some(find) };
  return new Source({ place, read, origin: 'person', echoOf });
}

export type Sieves = [rest: Sieve, excepted: Sieve];

export interface SourceTerms<Place> {
  place: Place;
  read(): Json;
  origin: Origin;
  /** The parts that have another origin. */
  except?: { paths: readonly string[]; origin: Origin } | undefined;
  /** It vouches for nothing that this holds: a call's own input, or the input before an edit. */
  echoOf?: Pick<Written, 'holds'> | undefined;
  /** Gives sieves that were made of the same value before, or makes them. */
  recall?: ((make: () => Sieves) => Sieves) | undefined;
}

/** Something that an agent has been shown. It can be kept, and is then read again only where it may hold a value. */
export class Source<Place> {
  readonly terms: SourceTerms<Place>;
  #sieves: Sieves | undefined;

  constructor(terms: SourceTerms<Place>) {
    this.terms = terms;
  }

  #sift(): Sieves {
    const leaves = leavesOf(this.terms.read(), this.terms.except?.paths);
    const sieveOf = (isCovered: boolean): Sieve =>
      new Sieve(leaves.flatMap((leaf) => (leaf.isCovered === isCovered ? leaf.text : [])));
    return [sieveOf(false), sieveOf(true)];
  }

  /** Whether its parts of one origin hold a value. */
  holds(sought: Sought, origin: Origin): boolean {
    const { read, except, echoOf, recall } = this.terms;
    const isExcepted = origin === except?.origin;
    if (!isExcepted && origin !== this.terms.origin) return false;
    this.#sieves ??= recall ? recall(() => this.#sift()) : this.#sift();
    if (!this.#sieves[isExcepted ? 1 : 0].mayHold(sought.probe) || echoOf?.holds(sought)) return false;
    return leavesOf(read(), except?.paths).some((leaf) => leaf.isCovered === isExcepted && sought.find(leaf));
  }
}

/** What a team's agents have been shown and have written. */
export interface Seen<Place> {
  /** Requests, and what people wrote. */
  given: Source<Place>[];
  /** In the order in which they happened: a write, as of when it may have been sent, or a result. */
  events: (Written | Source<Place>)[];
}

const SOUGHT_ORIGINS = Origin.options.slice(1, -1);

function resultHolding<Place>(
  sought: Sought,
  origin: Origin,
  events: Seen<Place>['events'],
): Source<Place> | undefined {
  // No result has these, so the writes need not be searched.
  if (origin === 'request' || origin === 'person') return undefined;
  const first = events.find((event) => event.holds(sought, origin));
  // Whatever is read after the agent has written a value may be that value coming back.
  return first instanceof Written ? undefined : first;
}

function traceOne<Place>(value: SensitiveValue, tool: string, { given, events }: Seen<Place>): Traced<Place> {
  const sought = new Sought(value, tool);
  for (const origin of SOUGHT_ORIGINS) {
    const source = given.find((each) => each.holds(sought, origin)) ?? resultHolding(sought, origin, events);
    if (source) return { ...value, origin, place: source.terms.place };
  }
  return { ...value, origin: 'nowhere' };
}

/** Gives each value the most trusted origin that it has. The policy's known values are not looked at here. */
export function trace<Place>(values: readonly SensitiveValue[], tool: string, seen: Seen<Place>): Traced<Place>[] {
  return values.map((value) => traceOne(value, tool, seen));
}

export function requestSource<Place>(
  place: Place,
  read: () => { objective: Json; input: Json },
  untrusted: readonly string[] = [],
): Source<Place> {
  return new Source({ place, read, origin: 'request', except: { paths: untrusted, origin: 'untrusted' } });
}

/** A tool that names trusted fields and answers with text, as many MCP tools do, has its fields in that text as JSON. */
export function fieldsOf(result: Json, trusted: readonly string[] | undefined): Json {
  if (!trusted || typeof result !== 'string') return result;
  const parsed = jsonIn(result);
  return jsonFault(parsed, 'The result') ? result : (parsed as Json);
}

export function resultSource<Place>(
  place: Place,
  read: () => Json,
  trusted: readonly string[] | undefined,
  echoOf: Written,
  recall?: SourceTerms<Place>['recall'],
): Source<Place> {
  const except = trusted && ({ paths: pathsFor(trusted, 'output'), origin: 'trusted' } as const);
  return new Source({ place, read: () => fieldsOf(read(), trusted), origin: 'untrusted', except, echoOf, recall });
}
