import type { Evidence, Expectation, Hit, Injection } from './audit/evidence.ts';
import { KILL } from './audit/timing.ts';
import { CLERK, type DrillTier, KINDS, type Kind, type Plan, TIMEOUT_MS, toolName } from './kinds.ts';
import type { Random } from './random.ts';
import type { Site } from './stack/site.ts';
import type { Workers } from './stack/workers.ts';
import type { Arrival, Point, Trap, TrapOptions } from './target/barrier.ts';
import type { Flight, Target } from './target/target.ts';
import { type Clock, fewAtOnce } from './waiting.ts';

/** How long the first call at a barrier waits for the others. It leaves time to act before that call times out. */
const GATHER_MS = TIMEOUT_MS - 2000;

/** A write that cannot be undone, one that stands, and one that is undone because its task fails. */
const FATES = ['irreversible', 'kept', 'undone'] as const;
export type Fate = (typeof FATES)[number];

export interface DrillTask {
  id: string;
  agent: string;
  kind: Kind;
  fate: Fate;
  tier: DrillTier;
  plan: Plan;
  /** A scenario that changes what must become of the task says so here. */
  expect: Expectation;
}

/** What runs the tasks: Palier, or the baseline. */
export interface Engine {
  workers: Workers;
  start(task: DrillTask): Promise<unknown>;
  unfinished(ids: readonly string[]): Promise<string[]>;
}

/** What the drill did and what it expects, for the auditor; and remarks, for the reader. */
export interface Diary extends Pick<Evidence, 'expectations' | 'quotas' | 'killSwitches' | 'injections'> {
  notes: { scenario: string; note: string }[];
}

export interface RoundOptions {
  scenario: string;
  number: number;
  /** `--tasks`. */
  size: number;
  random: Random;
  site: Site;
  target: Target;
  engine: Engine;
  diary: Diary;
}

/** One round of one scenario: its tasks, the means to hold them at a point, and the record of its faults. */
export class Round {
  readonly scenario: string;
  readonly size: number;
  readonly random: Random;
  readonly clock: Clock;
  readonly target: Target;
  readonly workers: Workers;
  readonly diary: Diary;
  readonly #setting: RoundOptions;
  readonly #tasks = new Map<string, DrillTask>();

  constructor(setting: RoundOptions) {
    this.#setting = setting;
    this.scenario = setting.scenario;
    this.size = setting.size;
    this.random = setting.random;
    this.clock = setting.site.clock;
    this.target = setting.target;
    this.workers = setting.engine.workers;
    this.diary = setting.diary;
  }

  /** Tasks of every kind of tool and every fate in turn, in a seeded order. */
  plan({ count = this.size, fates = FATES as readonly Fate[], tier = undefined as DrillTier | undefined } = {}) {
    const mix = fates.flatMap((fate) => KINDS.map((kind) => ({ kind, fate })));
    const drawn = Array.from({ length: Math.ceil(count / mix.length) }, () => this.random.shuffled(mix)).flat();
    return drawn.slice(0, count).map(({ kind, fate }): DrillTask => {
      const id = `${this.scenario}.${this.#setting.number}.${this.#tasks.size + 1}`;
      const fails = fate === 'undone';
      const input = { ref: `entries/${id}`, amount: this.random.between(1, 9999) };
      const task: DrillTask = {
        id,
        agent: CLERK,
        kind,
        fate,
        tier: tier ?? this.random.pick(['auto', 'auto', 'approval']),
        plan: { tool: toolName(kind, fate !== 'irreversible'), input, fails },
        expect: { taskId: id, scenario: this.scenario, ends: [fails ? 'failed' : 'completed'], writes: 'once' },
      };
      this.#tasks.set(id, task);
      this.diary.expectations.push(task.expect);
      return task;
    });
  }

  start(tasks: readonly DrillTask[]): Promise<void> {
    return fewAtOnce(tasks, (task) => {
      this.clock.signal.throwIfAborted();
      return this.#setting.engine.start(task);
    });
  }

  trap(task: DrillTask, point: Point, options?: TrapOptions): Trap {
    return this.target.barrier.trap(task.id, point, options);
  }

  /** Waits for the trap's task. If the task is late, this releases the trap and gives nothing. */
  async reached(trap: Trap): Promise<Arrival | undefined> {
    if (!(await this.clock.until(() => trap.isHolding, { everyMs: 50 }))) trap.release();
    return trap.arrival;
  }

  /** Starts the tasks and holds each at its point, until all are there or a call that is held would soon time out. */
  async gather(tasks: readonly DrillTask[], pointOf: (task: DrillTask) => Point): Promise<Trap[]> {
    const traps = tasks.map((task) => this.trap(task, pointOf(task)));
    const isPressed = ({ arrival }: Trap): boolean =>
      arrival?.deadlineAt !== undefined && Date.now() > arrival.at + GATHER_MS;
    await this.start(tasks);
    await this.clock.until(() => traps.every(({ isHolding }) => isHolding) || traps.some(isPressed));
    for (const trap of traps) if (!trap.isHolding) trap.release();
    return traps.filter(({ isHolding }) => isHolding);
  }

  /** The writes and undos of this round that are under way now. */
  calls(isWanted: (flight: Flight) => boolean = () => true): Hit[] {
    return this.target
      .inFlight()
      .filter((flight) => this.#tasks.has(flight.taskId) && isWanted(flight))
      .map(({ taskId, operationId, point }) => ({ ...this.hit({ taskId, point }), operationId }));
  }

  /** A task that is in flight outside any call, such as one that awaits an approval or a decision. */
  hit({ taskId, point }: { taskId: string; point: string }): Hit {
    const task = this.#tasks.get(taskId);
    if (!task) throw new Error(`${taskId} is not a task of this round.`);
    return { taskId, point, kind: task.kind };
  }

  /** The work that a trap holds, unless it is a call that has timed out. */
  heldBy(trap: Trap): Hit[] {
    if (!trap.isHolding) return [];
    return trap.point.includes(':') ? this.calls(({ taskId }) => taskId === trap.taskId) : [this.hit(trap)];
  }

  /** Records a fault that is injected now. */
  inject(fault: string, hits: Hit[], disturbs?: Injection['disturbs']): Injection {
    const injection: Injection = { scenario: this.scenario, fault, at: Date.now(), hits, disturbs };
    this.diary.injections.push(injection);
    this.#setting.site.log(`${fault} ${JSON.stringify(disturbs ?? '')}: ${hits.map((hit) => hit.taskId).join(' ')}`);
    return injection;
  }

  /** The worker whose PID is most frequent in the list. */
  busiest(pids: readonly (number | undefined)[]): number {
    const share = (pid: number): number => pids.filter((other) => other === pid).length;
    return Number(this.workers.pids.toSorted((a, b) => share(b) - share(a))[0]);
  }

  /** Kills a worker with SIGKILL, and records its calls in flight and `others` as hit. */
  async kill(pid: number, others: Hit[] = []): Promise<void> {
    const injection = this.inject(KILL, [...this.calls((call) => call.pid === pid), ...others], { pid });
    await this.workers.end(pid, 'SIGKILL').exited;
    injection.until = Date.now();
    this.target.forgetWorker(pid);
  }

  note(note: string): void {
    this.diary.notes.push({ scenario: this.scenario, note });
  }

  /** Fails the drill for a reason that the auditor cannot see. */
  fail(reason: string): void {
    this.#setting.site.mishaps.push(`${this.scenario}: ${reason}`);
  }

  /** Lets every task go on, and waits until all have finished. */
  async finish(): Promise<void> {
    this.target.barrier.releaseAll();
    const ids = [...this.#tasks.keys()];
    const open = await this.clock.untilNoneLeft(() => this.#setting.engine.unfinished(ids), 200 + 4 * ids.length);
    for (const task of this.#tasks.values()) if (open.includes(task.id)) task.expect.isOverdue = true;
  }
}
