import type { Audit } from './audit/audit.ts';
import { FINDING_TYPES, type Finding, type FindingType, type Injection } from './audit/evidence.ts';
import { groupBy } from './audit/stories.ts';
import { type Recovery, ROWS, type Row } from './audit/timing.ts';
import { KINDS, type Kind } from './kinds.ts';
import type { Played } from './play.ts';

/** One run: on one store, or of the baseline. */
export interface Run extends Played {
  on: string;
  audit: Audit;
  mishaps: string[];
}

export interface FaultCounts {
  /** Signals sent, responses dropped, workflows reset, and so on. */
  injected: number;
  /** Those of them that hit work in flight. */
  injectionsThatHit: number;
  /** The calls and waiting tasks that they hit. One kill hits many. */
  workHit: number;
}

export interface ScenarioReport extends FaultCounts {
  on: string;
  scenario: string;
  tasks: number;
  effects: number;
  askedPerson: number;
  falseTimeouts: number;
  findings: number;
  notes: string[];
}

export interface RecoveryReport {
  on: string;
  row: Row;
  calls: number;
  p50Ms: number;
  p95Ms: number;
  maxMs: number;
  takeoverP95Ms: number;
}

export interface Report extends FaultCounts {
  ok: boolean;
  seed: number;
  counts: Record<FindingType, number>;
  falseTimeouts: number;
  scenarios: ScenarioReport[];
  /** Work hit, by fault, point and kind of tool. */
  hits: ({ fault: string; point: string } & Record<Kind, number>)[];
  recovery: RecoveryReport[];
  findings: (Finding & { on: string })[];
  /** Why the drill fails apart from findings: a scenario that hit nothing, or a process that ended by itself. */
  problems: string[];
  /** Where the logs of a failed drill are kept. */
  logs?: string;
}

function tally(injections: readonly Injection[]): FaultCounts {
  return {
    injected: injections.length,
    injectionsThatHit: injections.filter(({ hits }) => hits.length > 0).length,
    workHit: injections.flatMap(({ hits }) => hits).length,
  };
}

function scenarioReport({ on, evidence, audit, notes }: Run, scenario: string): ScenarioReport {
  const own = <Item extends { scenario?: string | undefined }>(items: readonly Item[]): Item[] =>
    items.filter((item) => item.scenario === scenario);
  const tasks = new Set(own(evidence.expectations).map(({ taskId }) => taskId));
  return {
    on,
    scenario,
    tasks: tasks.size,
    effects: evidence.effects.filter(({ taskId }) => tasks.has(taskId)).length,
    ...tally(own(evidence.injections)),
    askedPerson: audit.callsForPerson.filter((name) => name === scenario).length,
    falseTimeouts: audit.falseTimeouts.filter((name) => name === scenario).length,
    findings: own(audit.findings).length,
    notes: own(notes).map(({ note }) => note),
  };
}

function hitTable(injections: readonly Injection[]): Report['hits'] {
  const hits = injections.flatMap(({ fault, hits }) => hits.map((hit) => ({ ...hit, fault })));
  return [...groupBy(hits, ({ fault }) => fault)].flatMap(([fault, ofFault]) =>
    [...groupBy(ofFault, ({ point }) => point)]
      .sort(([a], [b]) => a.localeCompare(b))
      .map(([point, here]) => {
        const byKind = KINDS.map((kind) => [kind, here.filter((hit) => hit.kind === kind).length]);
        return { fault, point, ...(Object.fromEntries(byKind) as Record<Kind, number>) };
      }),
  );
}

/** By nearest rank, so that every figure is a time that was measured. */
function percentile(values: readonly number[], share: number): number {
  return Number(values.toSorted((a, b) => a - b)[Math.ceil(values.length * share) - 1]);
}

function recoveryTable(on: string, recoveries: readonly Recovery[]): RecoveryReport[] {
  return ROWS.flatMap((row) => {
    const own = recoveries.filter((recovery) => recovery.row === row);
    if (own.length === 0) return [];
    const [times, takeovers] = [own.map(({ ms }) => ms), own.map(({ takeoverMs }) => takeoverMs)];
    const spread = { p50Ms: percentile(times, 0.5), p95Ms: percentile(times, 0.95), maxMs: percentile(times, 1) };
    return [{ on, row, calls: own.length, ...spread, takeoverP95Ms: percentile(takeovers, 0.95) }];
  });
}

function problemsOf(run: Run): string[] {
  const idle = run.scenarios.filter(({ name, isFaultless }) => {
    const { effects, injectionsThatHit } = scenarioReport(run, name);
    return (isFaultless ? effects : injectionsThatHit) === 0;
  });
  const problems = [...idle.map(({ name }) => `${name} hit no work in flight, so it shows nothing.`), ...run.mishaps];
  return problems.map((problem) => `${run.on}: ${problem}`);
}

export function reportOn(seed: number, runs: readonly Run[]): Report {
  const injections = runs.flatMap(({ evidence }) => evidence.injections);
  const findings = runs.flatMap(({ on, audit }) => audit.findings.map((finding) => ({ on, ...finding })));
  const counts = FINDING_TYPES.map((type) => [type, findings.filter((finding) => finding.type === type).length]);
  const problems = runs.flatMap(problemsOf);
  return {
    ok: findings.length === 0 && problems.length === 0,
    seed,
    ...tally(injections),
    counts: Object.fromEntries(counts),
    falseTimeouts: runs.flatMap(({ audit }) => audit.falseTimeouts).length,
    scenarios: runs.flatMap((run) => run.scenarios.map(({ name }) => scenarioReport(run, name))),
    hits: hitTable(injections),
    recovery: runs.flatMap(({ on, audit }) => recoveryTable(on, audit.recoveries)),
    findings,
    problems,
  };
}
