// An owner may look after every sample, so the bound has to hold at all looks at once. It comes from the likelihood
// ratio of "the rate is below p", averaged evenly over those rates, to "the rate is p". While the true rate is p or
// more, that ratio ever reaches 1 / RISK with a probability of RISK at most (Ville's inequality).

/** The chance that an agent at the bound is ever taken to be within it. */
export const RISK = 0.05;
const PRECISION = 1e-7;

export interface SampleCount {
  samples: number;
  errors: number;
}

/** Whether the samples show that the true error rate is below `rate`. */
export function isWithin({ samples, errors }: SampleCount, rate: number): boolean {
  if (rate >= 1) return true;
  if (errors >= samples * rate) return false;
  // The ratio is an incomplete beta integral over a likelihood, which is this series of positive terms.
  let term = (1 - rate) / (errors + 1);
  let ratio = term;
  for (let at = 0; ratio < 1 / RISK; at += 1) {
    if (term < ratio * Number.EPSILON) return false;
    term *= (rate * (samples + 2 + at)) / (errors + 2 + at);
    ratio += term;
  }
  return true;
}

/** The lowest rate that the samples show the true one to be below. It is rounded up, and 1 with no samples. */
export function errorBound(tally: SampleCount): number {
  let [low, high] = [0, 1];
  // Near 1 the series is slow, and the answer of no use.
  if (!isWithin(tally, 0.999)) return 1;
  while (high - low > PRECISION) {
    const middle = (low + high) / 2;
    if (isWithin(tally, middle)) high = middle;
    else low = middle;
  }
  return Math.ceil(high * 1e6) / 1e6;
}

/** How many more samples without an error it takes to be within `rate`. */
export function cleanSamplesNeeded({ samples, errors }: SampleCount, rate: number): number {
  const isEnough = (more: number): boolean => isWithin({ samples: samples + more, errors }, rate);
  let [low, high] = [-1, 0];
  while (!isEnough(high)) [low, high] = [high, high * 2 + 1];
  while (high - low > 1) {
    const middle = Math.floor((low + high) / 2);
    if (isEnough(middle)) high = middle;
    else low = middle;
  }
  return high;
}
