import type { Action } from '../kinds.ts';

/** The places that a call passes, in order. At `on-arrival` the target has the request and has not acted on it. */
export type Place = 'before-send' | 'on-arrival' | 'after-effect' | 'before-record';
export type CallPoint = `${Action}:${Place}`;
export type Point = CallPoint | 'first-decision' | 'last-decision' | 'facts' | 'approval';

/** `drop` closes the connection with no response. `deaf` has the tool send even if its signal has aborted since. */
export type Release = 'go' | 'drop' | 'deaf';

export interface Arrival {
  at: number;
  /** The worker that is waiting, if one is. */
  pid?: number | undefined;
  /** When the attempt times out, if one is waiting. */
  deadlineAt?: number | undefined;
}

/** Holds one task the next time that it comes to one point. */
export class Trap {
  readonly taskId: string;
  readonly point: Point;
  arrival: Arrival | undefined;
  isReleased = false;
  #skips: number;
  #open: (how: Release) => void = () => {};

  constructor(taskId: string, point: Point, skips: number) {
    this.taskId = taskId;
    this.point = point;
    this.#skips = skips;
  }

  get isHolding(): boolean {
    return this.arrival !== undefined && !this.isReleased;
  }

  catch(arrival: Arrival): Promise<Release> | undefined {
    if (this.arrival || this.isReleased || this.#skips-- > 0) return undefined;
    this.arrival = arrival;
    return new Promise((resolve) => {
      this.#open = resolve;
    });
  }

  /** Lets the task go on. A trap that has caught nothing yet never will. */
  release(how: Release = 'go'): void {
    this.isReleased = true;
    this.#open(how);
  }
}

/** Where the drill's tools, target, model and approver ask whether they may go on. */
export class Barrier {
  readonly #traps = new Map<string, Trap>();

  /** `skips` lets that many arrivals by first. */
  trap(taskId: string, point: Point, skips = 0): Trap {
    const trap = new Trap(taskId, point, skips);
    this.#traps.set(`${taskId} ${point}`, trap);
    return trap;
  }

  async pass(taskId: string, point: Point, who: Omit<Arrival, 'at'> = {}): Promise<Release> {
    return this.#traps.get(`${taskId} ${point}`)?.catch({ ...who, at: Date.now() }) ?? 'go';
  }

  releaseAll(): void {
    for (const trap of this.#traps.values()) trap.release();
    this.#traps.clear();
  }
}
