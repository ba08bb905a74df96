import { groupedIn } from './matching.ts';
import { spellingOf } from './spelling.ts';

// A Bloom filter of a text's words. A long task has megabytes of results, and nearly all of them can be ruled out for a
// value without being read again.

const BITS_PER_WORD = 24;
const PROBES = 4;

/** Hashes each run of ASCII letters and digits, without its case. Any other character only separates them. */
function hashWords(text: string, hashes: number[]): number[] {
  let hash = 0;
  for (let at = 0; at <= text.length; at += 1) {
    const code = text.charCodeAt(at);
    const folded = code | 32;
    if ((code >= 48 && code <= 57) || (folded >= 97 && folded <= 122)) {
      hash = Math.imul((hash || 0x811c9dc5) ^ folded, 0x01000193) || 1;
      continue;
    }
    if (hash) hashes.push(hash);
    hash = 0;
    if (code === 92 && 'nrt'.includes(text.charAt(at + 1))) at += 1;
  }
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
  readonly #bits: Uint8Array;

  constructor(texts: readonly string[]) {
    const hashes: number[] = [];
    for (const raw of texts) {
      const text = raw.normalize('NFC');
      hashWords(text, hashes);
      if (/\d[\s().-]/.test(text)) for (const { compact } of groupedIn(text)) hashWords(compact, hashes);
      const whole = text.length <= 100 && /\d[\s().-]/.test(text) ? spellingOf(text) : undefined;
      if (whole?.is === 'account') hashWords(whole.compact, hashes);
    }
    this.#bits = new Uint8Array(Math.ceil((hashes.length * BITS_PER_WORD) / 8));
    for (const hash of hashes) for (let probe = 0; probe < PROBES; probe += 1) this.#isSet(hash, probe, true);
  }

  #isSet(hash: number, probe: number, sets = false): boolean {
    const bit = ((hash + probe * Math.imul(hash ^ (hash >>> 15), 0x2c1b3c6d)) >>> 0) % (this.#bits.length * 8);
    const byte = this.#bits[bit >> 3] ?? 0;
    if (sets) this.#bits[bit >> 3] = byte | (1 << (bit & 7));
    return (byte & (1 << (bit & 7))) !== 0;
  }

  #has(hash: number): boolean {
    for (let probe = 0; probe < PROBES; probe += 1) if (!this.#isSet(hash, probe)) return false;
    return true;
  }

  /** False only if none of its texts holds the value. */
  mayHold(probe: Probe): boolean {
    return probe.some((words) => words.every((hash) => this.#has(hash)));
  }
}
