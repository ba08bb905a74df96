// Simulates agents of known error rates against the rules of promotion and demotion. It is seeded, and times nothing.
import { createCipheriv } from 'node:crypto';
import { parseArgs } from 'node:util';
import { DeclineWatch } from '../dist/policies/decline.js';
import { cleanSamplesNeeded, isWithin } from '../dist/policies/error-bound.js';

const AGENTS = 2000;
const SAMPLES = 5000;
const BOUND = 0.01;

// AES in counter mode under a fixed key gives sound random numbers, and tens of millions of them in a moment.
const stream = createCipheriv('aes-128-ctr', Buffer.alloc(16, 1), Buffer.alloc(16));
let [bytes, at] = [Buffer.alloc(0), 0];
function errs(rate) {
  if (at === bytes.length) [bytes, at] = [stream.update(Buffer.alloc(2 ** 16)), 0];
  at += 4;
  return bytes.readUInt32LE(at - 4) < rate * 2 ** 32;
}

const agents = (play) => Array.from({ length: AGENTS }, play);
const share = (outcomes) => outcomes.filter(Boolean).length / AGENTS;

// The answer depends only on the two counts, which the agents share.
const looks = new Map();
function look(samples, errors) {
  const key = errors * (SAMPLES + 1) + samples;
  if (!looks.has(key)) looks.set(key, isWithin({ samples, errors }, BOUND));
  return looks.get(key);
}

function everEligible(rate) {
  for (let samples = 1, errors = 0; samples <= SAMPLES; samples += 1) {
    if (errs(rate)) errors += 1;
    if (look(samples, errors)) return true;
  }
  return false;
}

/** After how many samples at `rate` the watch demotes, if it does within the limit. */
function demotedAfter(watch, rate, limit) {
  for (let samples = 1; samples <= limit; samples += 1) if (watch.add(errs(rate))) return samples;
  return undefined;
}

function medianDelay(rate) {
  const delays = agents(() => {
    const watch = new DeclineWatch(BOUND);
    demotedAfter(watch, 0.002, 1000);
    return demotedAfter(watch, rate, SAMPLES) ?? Infinity;
  });
  return delays.sort((a, b) => a - b)[AGENTS / 2];
}

const falselyDemoted = (rate) => share(agents(() => demotedAfter(new DeclineWatch(BOUND), rate, SAMPLES)));

const figures = {
  eligibleAtBound: share(agents(() => everEligible(BOUND))),
  eligibleAtOneFifth: share(agents(() => everEligible(BOUND / 5))),
  faultlessNeeds: cleanSamplesNeeded({ samples: 0, errors: 0 }, BOUND),
  demotedAfterAt10: medianDelay(0.1),
  demotedAfterAt3: medianDelay(0.03),
  steadyDemoted: falselyDemoted(0.002),
  atBoundDemoted: falselyDemoted(BOUND),
};
const percent = (rate) => `${(rate * 100).toFixed(2)}%`;
const lines = [
  `${AGENTS} agents for each line, a bound of 1%, and a look after each of ${SAMPLES} samples.`,
  `Ever eligible: ${percent(figures.eligibleAtBound)} of those at 1%, ${percent(figures.eligibleAtOneFifth)} of those at 0.2%.`,
  `A faultless agent is eligible after ${figures.faultlessNeeds} samples.`,
  `Median samples until demotion, from 0.2% to 10%: ${figures.demotedAfterAt10}; to 3%: ${figures.demotedAfterAt3}.`,
  `Ever demoted: ${percent(figures.steadyDemoted)} of those steady at 0.2%, ${percent(figures.atBoundDemoted)} of those at 1%.`,
];
const { json } = parseArgs({ options: { json: { type: 'boolean' } } }).values;
console.log(json ? JSON.stringify(figures) : lines.join('\n'));
