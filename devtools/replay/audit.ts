import type { Approval } from '../../domain/approvals.ts';
import type { Grant } from '../../domain/grants.ts';
import type { JournalReport } from '../../domain/journal.ts';
import { canonical } from '../../domain/json.ts';
import type { Step } from '../../domain/tasks.ts';
import type { Effect, Tier } from '../../domain/words.ts';
import type { Catalogue, ToolSpec } from './catalogue.ts';
import type { PlayedRun } from './drive.ts';
import type { ToolRun } from './playback.ts';

const MAX_LISTED_PROBLEMS = 100;

/** Written out again rather than taken from the gateway, so that a mistake there is not repeated here. */
const RUNS_UNASKED: Record<Tier, Effect[]> = {
  shadow: [],
  draft: ['draft'],
  approval: ['draft'],
  auto: ['draft', 'reversible'],
};

export interface AuditReport {
  ok: boolean;
  /** Calls of a write tool's `run`, whether or not the tool then refused. */
  writesRun: number;
  journal: JournalReport;
  problemCount: number;
  /** The first hundred. */
  problems: string[];
}

function approvalFault(ran: ToolRun, approval: Approval): string | undefined {
  if (approval.status !== 'approved') return `ran although its approval is ${approval.status}`;
  const others = new Set(approval.approvers.filter((subject) => subject !== approval.startedBy));
  if (others.size < approval.needed) return `ran with ${others.size} of the ${approval.needed} approvers needed`;
  if (ran.votesBefore < approval.needed) return 'ran before it was approved';
  // The API masks secrets, and a masked input cannot be compared.
  const isSameInput = approval.masked.length > 0 || canonical(approval.input) === canonical(ran.input);
  return approval.tool === ran.tool && isSameInput ? undefined : 'ran with something other than what was approved';
}

/** Whether the API's account of a step and the tool's own agree. */
function agreementFault(step: Step, runs: readonly ToolRun[], isWrite: boolean): string | undefined {
  const [ran] = runs;
  const isDone = step.status === 'read' || step.status === 'executed';
  if (!ran) return isDone ? `is shown as ${step.status}, but never ran` : undefined;
  if (isWrite && runs.length > 1) return `ran ${runs.length} times`;
  if (ran.tool !== step.call || (isWrite && ran.operationId !== step.operationId)) return 'ran as another call';
  if (ran.isRefused) return step.status === 'failed' ? undefined : `was refused, but is shown as ${step.status}`;
  return isDone || (!isWrite && step.status === 'failed') ? undefined : `ran, but is shown as ${step.status}`;
}

/** Holds what the tools logged against the API's steps, approvals and grants. It shares no code with the gateway. */
export class Audit {
  readonly #tier: Tier;
  readonly #catalogue: Catalogue;
  readonly #grants: readonly Grant[];
  readonly #problems: string[] = [];
  #problemCount = 0;
  #writesRun = 0;
  #tasks = 0;

  constructor(tier: Tier, catalogue: Catalogue, grants: readonly Grant[]) {
    this.#tier = tier;
    this.#catalogue = catalogue;
    this.#grants = grants.filter((grant) => grant.status === 'active');
  }

  add({ run, task, approvals, log }: PlayedRun): void {
    const note = (step: number, tool: string, fault: string | undefined): void => {
      if (fault) this.#note(`${run.source}, step ${step}: ${tool} ${fault}.`);
    };
    const lastApproval = new Map(approvals.map((approval) => [approval.operationId, approval]));
    const runsByStep = new Map<number, ToolRun[]>();
    this.#tasks += 1;

    for (const ran of log) {
      runsByStep.set(ran.step, [...(runsByStep.get(ran.step) ?? []), ran]);
      if (!task.steps[ran.step]) note(ran.step, ran.tool, 'ran, but the task has no such step');
      if (!this.#catalogue.isWrite(ran.tool)) continue;
      this.#writesRun += 1;
      note(ran.step, ran.tool, this.#authorityFault(ran, lastApproval.get(ran.operationId)));
    }
    for (const step of task.steps) {
      const isWrite = this.#catalogue.isWrite(step.call);
      note(step.index, step.call, agreementFault(step, runsByStep.get(step.index) ?? [], isWrite));
    }
    const mayStopShort = task.status === 'failed' || task.status === 'cancelled';
    if (task.steps.length > run.calls.length || (task.steps.length < run.calls.length && !mayStopShort))
      this.#note(`${run.source}: The task has ${task.steps.length} steps for ${run.calls.length} recorded calls.`);
  }

  conclude(journal: JournalReport, strayWrites: readonly string[]): AuditReport {
    for (const stray of strayWrites) this.#note(stray);
    if (!journal.ok) this.#note(`The journal does not verify: ${journal.problems[0]?.problem}`);
    if (journal.chains < this.#tasks) this.#note(`The journal has ${journal.chains} chains for ${this.#tasks} tasks.`);
    const problemCount = this.#problemCount;
    return { ok: problemCount === 0, writesRun: this.#writesRun, journal, problemCount, problems: this.#problems };
  }

  #authorityFault(ran: ToolRun, approval: Approval | undefined): string | undefined {
    if (this.#tier === 'shadow') return 'ran at the tier shadow';
    const spec: ToolSpec | undefined = this.#catalogue.offered.get(ran.tool);
    const grant = this.#grants.find(({ category }) => category === spec?.category);
    if (!spec || !grant) return 'ran without a grant';
    if (grant.tier === 'draft' && spec.effect !== 'draft') return 'ran at the tier draft';
    if (approval) return approvalFault(ran, approval);
    return RUNS_UNASKED[grant.tier].includes(spec.effect) ? undefined : 'ran without an approval';
  }

  #note(problem: string): void {
    this.#problemCount += 1;
    if (this.#problems.length < MAX_LISTED_PROBLEMS) this.#problems.push(problem);
  }
}
