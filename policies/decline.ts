// A long clean past must not hide a bad week, so a decline is judged on recent samples alone.

/** How many times the bound each detector listens for: one finds a collapse soon, the other a mild excess at all. */
const EXCESSES = [6, 2];
/** An agent at its very bound is falsely demoted once in this many samples at most, by each detector. */
const ALARM = Math.log(20_000);

const DRIFT = { recent: 50, minEarlier: 50, minErrors: 4, factor: 2, risk: 0.001 };

/** Page's CUSUM: the log-likelihood ratio of "too many errors" to "at the bound", over the run that favours it most. */
export class DeclineWatch {
  readonly #detectors: { onError: number; onClean: number; score: number }[];

  constructor(bound: number) {
    const rates = bound >= 1 ? [] : EXCESSES.map((excess) => Math.min(bound * excess, (1 + bound) / 2));
    this.#detectors = rates.map((rate) => ({
      onError: Math.log(rate / bound),
      onClean: Math.log((1 - rate) / (1 - bound)),
      score: 0,
    }));
  }

  /** Takes the next sample, and says whether the bound is now broken. */
  add(isError: boolean): boolean {
    for (const detector of this.#detectors)
      detector.score = Math.max(0, detector.score + (isError ? detector.onError : detector.onClean));
    return this.#detectors.some(({ score }) => score >= ALARM);
  }

  /** How many clean samples it takes until the bound no longer counts as broken. */
  get cleanSamplesNeeded(): number {
    const each = this.#detectors.map(({ score, onClean }) => Math.floor((score - ALARM) / -onClean) + 1);
    return Math.max(0, ...each);
  }
}

/** Whether these samples, oldest first, broke the bound at any moment. */
export function hasDeclined(errors: readonly boolean[], bound: number): boolean {
  const watch = new DeclineWatch(bound);
  return errors.some((isError) => watch.add(isError));
}

export interface Drift {
  recent: { samples: number; errors: number };
  earlier: { samples: number; errors: number };
}

/** The chance that the errors would fall this unevenly if the rate had not changed (Fisher's exact test). */
function chanceOf({ recent, earlier }: Drift): number {
  const [samples, errors] = [recent.samples + earlier.samples, recent.errors + earlier.errors];
  const logChoose = (n: number, k: number): number => {
    let sum = 0;
    for (let at = 0; at < k; at += 1) sum += Math.log((n - at) / (k - at));
    return sum;
  };
  const all = logChoose(samples, recent.samples);
  let chance = 0;
  for (let count = recent.errors; count <= Math.min(errors, recent.samples); count += 1)
    chance += Math.exp(logChoose(errors, count) + logChoose(samples - errors, recent.samples - count) - all);
  return chance;
}

/** A rise in the share of the latest samples that needed correcting, whether or not it breaks a bound. */
export function driftIn(errors: readonly boolean[]): Drift | undefined {
  const count = (some: readonly boolean[]) => ({ samples: some.length, errors: some.filter(Boolean).length });
  const drift = { recent: count(errors.slice(-DRIFT.recent)), earlier: count(errors.slice(0, -DRIFT.recent)) };
  const { recent, earlier } = drift;
  if (earlier.samples < DRIFT.minEarlier || recent.errors < DRIFT.minErrors) return undefined;
  const hasRisen = recent.errors / recent.samples >= (DRIFT.factor * earlier.errors) / earlier.samples;
  return hasRisen && chanceOf(drift) < DRIFT.risk ? drift : undefined;
}
