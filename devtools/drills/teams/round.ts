import type { Api } from '../../../domain/routes.ts';
import { hasEnded } from '../../../domain/words.ts';
import type { Expectation, Hit, Injection } from '../audit/evidence.ts';
import { KILL } from '../audit/timing.ts';
import type { Random } from '../random.ts';
import type { Diary } from '../round.ts';
import type { Site } from '../stack/site.ts';
import type { Workers } from '../stack/workers.ts';
import type { Target } from '../target/target.ts';
import type { Role } from './audit.ts';
import type { AgentScript, TeamModel } from './model.ts';
import { FIRST, WRITE_KIND } from './moves.ts';

const PLANS_AT_ONCE = 24;
const TASKS_PER_KILL = 16;
/** How long decisions pile up before a kill. */
const GATHER_MS = 200;

export interface TeamScenario {
  name: string;
  summary: string;
  /** Plays one round, until its tasks have ended. */
  run(round: TeamRound): Promise<void>;
}

export interface TeamPlan {
  id: string;
  tasks: { id: string; agent?: string; after?: string[]; onPrerequisiteFailure?: 'fail' | 'run' }[];
}

/** What the rounds on one stack share. */
export interface Theatre {
  site: Site;
  api: Api;
  workers: Workers;
  target: Target;
  model: TeamModel;
  diary: Diary;
  roles: Role[];
  planIds: string[];
}

/** One round of a team scenario: its tasks' scripts, what must become of them, and the kills. */
export class TeamRound {
  readonly theatre: Theatre;
  readonly scenario: string;
  /** Starts the ID of each of the round's plans. */
  readonly id: string;
  /** `--tasks`. */
  readonly size: number;
  readonly random: Random;
  readonly #expectations = new Map<string, Expectation>();
  #marks: number[] = [];
  #decisions = 0;
  #progressAt = Date.now();
  #strike: Promise<void> | undefined;

  constructor(theatre: Theatre, setting: { scenario: string; number: number; size: number; random: Random }) {
    this.theatre = theatre;
    this.scenario = setting.scenario;
    this.id = `${setting.scenario}.${setting.number}`;
    this.size = setting.size;
    this.random = setting.random;
  }

  /** Gives a task its script. It must fail if its role has a `code`, and complete if not. */
  cast(taskId: string, script: AgentScript, role: Omit<Role, 'taskId'> = {}, writes: 'once' | 'never' = 'never') {
    const { model, diary, roles } = this.theatre;
    const ends = [role.code ? 'failed' : 'completed'] as const;
    const expectation: Expectation = { taskId, scenario: this.scenario, ends, writes };
    this.#expectations.set(taskId, expectation);
    diary.expectations.push(expectation);
    roles.push({ taskId, ...role });
    model.scripts.set(taskId, async (prompt) => {
      await this.#strikeIfDue(prompt.pid);
      return script(prompt);
    });
  }

  /** Spreads kills over the round's first so many decisions. Each kills the worker that is asking for one. */
  killAmong(decisions: number, kills = Math.ceil(this.size / TASKS_PER_KILL)): void {
    const share = decisions / kills;
    const markOf = (at: number): number => Math.ceil(share * (at + this.random.between(25, 75) / 100));
    this.#marks = Array.from({ length: kills }, (_, at) => markOf(at));
  }

  async #strikeIfDue(pid: number): Promise<void> {
    this.#progressAt = Date.now();
    this.#decisions += 1;
    if (!this.#strike && this.#decisions >= (this.#marks[0] ?? Infinity)) {
      this.#marks.shift();
      this.#strike = this.theatre.site.clock
        .pause(GATHER_MS)
        .then(() => this.kill(pid))
        .finally(() => {
          this.#strike = undefined;
        });
    }
    await this.#strike;
  }

  /** SIGKILL, unless the worker is already dead. It hits the worker's decisions and writes. */
  async kill(pid: number): Promise<void> {
    const { workers, model, target, diary, site } = this.theatre;
    if (!workers.pids.includes(pid)) return;
    const decisions = [...model.pending].map((prompt) => ({ ...prompt, point: 'team-decision', operationId: '' }));
    const hits = [...decisions, ...target.inFlight()]
      .filter((work) => work.pid === pid)
      .map(({ taskId, point, operationId }): Hit => {
        return { taskId, point, kind: WRITE_KIND, ...(operationId ? { operationId } : {}) };
      });
    const injection: Injection = { scenario: this.scenario, fault: KILL, at: Date.now(), hits, disturbs: { pid } };
    diary.injections.push(injection);
    site.log(`${KILL} ${pid}: ${hits.map(({ taskId }) => taskId).join(' ')}`);
    await workers.end(pid, 'SIGKILL').exited;
    injection.until = Date.now();
    target.forgetWorker(pid);
  }

  async start({ id, tasks }: TeamPlan): Promise<void> {
    const { api, planIds, site } = this.theatre;
    site.clock.signal.throwIfAborted();
    await api.plans.run({ id, tasks: tasks.map((task) => ({ agent: FIRST, objective: 'Play your part', ...task })) });
    planIds.push(id);
    this.#progressAt = Date.now();
  }

  /** Waits for a plan's tasks, and so for their children, for as long as any agent of the round still decides. */
  async finish({ id, tasks }: TeamPlan): Promise<void> {
    const { api, site } = this.theatre;
    for (const taskId of tasks.map((task) => `${id}/${task.id}`).reverse()) {
      while (true) {
        site.clock.signal.throwIfAborted();
        const isLate = Date.now() > this.#progressAt + site.clock.patienceMs;
        const { status } = await api.tasks.wait(taskId, { until: 'ended', timeoutMs: isLate ? 0 : 2000 });
        if (hasEnded(status)) break;
        if (!isLate) continue;
        Object.assign(this.#expectations.get(taskId) ?? {}, { isOverdue: true });
        break;
      }
    }
  }

  /** Runs the plans to their ends, a number of them at once. */
  async play(plans: readonly TeamPlan[]): Promise<void> {
    const queue = plans.values();
    const lane = async (): Promise<void> => {
      for (const plan of queue) await this.start(plan).then(() => this.finish(plan));
    };
    await Promise.all(Array.from({ length: PLANS_AT_ONCE }, lane));
  }

  note(note: string): void {
    this.theatre.diary.notes.push({ scenario: this.scenario, note });
  }
}
