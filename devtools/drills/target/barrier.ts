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

export interface TrapOptions {
  /** Lets that many arrivals by first. */
  skips?: number;
  /** Also holds the task if it comes again, as it does when Temporal has given its activity to another worker. */
  holdsRetries?: boolean;
}

/** Holds one task the next time that it comes to one point. */
export class Trap {
  readonly taskId: string;
  readonly point: Point;
  arrival: Arrival | undefined;
  isReleased = false;
  #skips: number;
  readonly #holdsRetries: boolean;
  readonly #waiting: ((how: Release) => void)[] = [];

  constructor(taskId: string, point: Point, { skips = 0, holdsRetries = false }: TrapOptions) {
    this.taskId = taskId;
    this.point = point;
    this.#skips = skips;
    this.#holdsRetries = holdsRetries;
  }

  get isHolding(): boolean {
    return this.arrival !== undefined && !this.isReleased;
  }

  catch(arrival: Arrival): Promise<Release> | undefined {
    if ((this.arrival && !this.#holdsRetries) || this.isReleased || this.#skips-- > 0) return undefined;
    this.arrival = arrival;
    return new Promise((resolve) => {
      this.#waiting.push(resolve);
    });
  }

  /** Lets the task go on. A trap that has caught nothing yet never will. */
  release(how: Release = 'go'): void {
    this.isReleased = true;
    for (const open of this.#waiting.splice(0)) open(how);
  }
}

/** Where the drill's tools, target, model and approver ask whether they may go on. */
export class Barrier {
  readonly #traps = new Map<string, Trap>();

  trap(taskId: string, point: Point, options: TrapOptions = {}): Trap {
    const trap = new Trap(taskId, point, options);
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
