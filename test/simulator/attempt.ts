import { asyncLocalStorage } from '@temporalio/activity';

export const CRASH = new Error('The worker has crashed.');

/** The attempt whose code is running, if any is. */
export const currentAttempt = () => asyncLocalStorage.getStore()?.attempt;

/** One attempt of an activity. It stands still before each transaction, until the simulation lets it go on. */
export class Attempt {
  /** Those that its next step is to meet, by where: `commit`, `call` or `send`. */
  faults = {};
  /** Of what it has met of those. */
  met = {};
  isDead = false;
  /** Temporal has given it up, and does not take its answer. */
  isAbandoned = false;
  isDone = false;
  #goOn;
  #onStill = () => {};

  constructor(run, call, worker) {
    Object.assign(this, { run, call, worker });
  }

  get canStep() {
    return this.#goOn !== undefined;
  }

  /** Does something that sets it going, and waits until it stands still again. */
  async move(start) {
    this.isMoving = true;
    await new Promise((resolve) => {
      this.#onStill = resolve;
      start();
    });
    this.isMoving = false;
  }

  step() {
    const goOn = this.#goOn;
    this.#goOn = undefined;
    return this.move(goOn);
  }

  async pause() {
    await new Promise((resolve) => {
      this.#goOn = resolve;
      this.#onStill();
    });
    if (this.isDead) throw CRASH;
  }

  /** It waits for an answer that may never come. */
  hang() {
    this.#onStill();
  }

  finish() {
    this.isDone = true;
    this.#onStill();
  }

  /** The fault that it meets here, if it is one of `kinds`. */
  meet(place, kinds) {
    const fault = this.faults[place];
    if (!fault || (kinds && !kinds.includes(fault))) return undefined;
    this.faults[place] = undefined;
    this.met[place] = fault;
    return fault;
  }
}
