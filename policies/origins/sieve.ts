import { groupedIn } from './matching.ts';
import { spellingOf } from './spelling.ts';

// The hashes of a text's words. A long task has megabytes of results, and nearly all of them can be ruled out for a
// value without being read again.

/** Hashes each run of ASCII letters and digits, without its case. Any other character only separates them. */
function hashWords(text: string, hashes: number[]): number[] {
  let hash = 0;
  for (let at = 0; at < text.length; at += 1) {
    const code = text.charCodeAt(at);
    const folded = code | 32;
    if ((code >= 48 && code <= 57) || (folded >= 97 && folded <= 122)) {
      hash = Math.imul((hash || 0x11c9dc5) ^ folded, 0x01000193) || 1;
      continue;
    }
    if (hash) hashes.push(hash);
    hash = 0;
    if (code === 92 && 'nrt'.includes(text.charAt(at + 1))) at += 1;
  }
  if (hash) hashes.push(hash);
  return hashes;
}

/** Lists of words, all of one of which a text must have if it holds the value. */
export type Probe = number[][];

export function probeOf(text: string): Probe {
  const value = spellingOf(text);
  const spellings =
    value.is === 'link'
      ? [value.host + value.rest]
      : value.is === 'account'
        ? [value.compact, value.text]
        : [value.text];
  return spellings.map((spelling) => hashWords(spelling, []));
}

export class Sieve {
  readonly #hashes: Int32Array;

  constructor(texts: readonly string[]) {
    const hashes: number[] = [];
    for (const raw of texts) {
      const text = raw.normalize('NFC');
      hashWords(text, hashes);
      if (/\d[\s().-]/.test(text)) for (const { compact } of groupedIn(text)) hashWords(compact, hashes);
      const whole = text.length <= 100 && /\d[\s().-]/.test(text) ? spellingOf(text) : undefined;
      if (whole?.is === 'account') hashWords(whole.compact, hashes);
    }
    this.#hashes = new Int32Array(hashes).sort();
  }

  get bytes(): number {
    return this.#hashes.byteLength;
  }

  #has(hash: number): boolean {
    let low = 0;
    let high = this.#hashes.length;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((this.#hashes[middle] as number) < hash) low = middle + 1;
      else high = middle;
    }
    return this.#hashes[low] === hash;
  }

  /** False only if none of its texts holds the value. */
  mayHold(probe: Probe): boolean {
    return probe.some((words) => words.every((hash) => this.#has(hash)));
  }
}
