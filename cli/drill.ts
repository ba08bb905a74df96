import { type Command, InvalidArgumentError, Option } from 'commander';
import type { DrillOptions } from '../devtools/drills/drill.ts';
import type { Report } from '../devtools/drills/report.ts';
import { counted, table, wordsOf } from './layout.ts';
import { jsonLines, print, tell } from './terminal.ts';

const FINDINGS_SHOWN = 20;
const INTERRUPTED = 130;

type Flags = Omit<DrillOptions, 'scenarios' | 'signal' | 'onProgress'> & { json?: boolean; list?: boolean };

function wholeNumber(min: number, max: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from ${min} to ${max}.`);
  };
}

function tablesOf({ scenarios, hits, recovery }: Report): string[][] {
  const seconds = (ms: number): string => `${(ms / 1000).toFixed(1)} s`;
  const byScenario = table(scenarios, {
    on: (row) => row.on,
    scenario: (row) => row.scenario,
    tasks: (row) => row.tasks,
    effects: (row) => row.effects,
    injected: (row) => row.injected,
    thatHit: (row) => row.injectionsThatHit,
    workHit: (row) => row.workHit,
    askedPerson: (row) => row.askedPerson,
    falseTimeouts: (row) => row.falseTimeouts,
    findings: (row) => row.findings,
  });
  const byPoint = table(hits, {
    fault: (row) => row.fault,
    point: (row) => row.point,
    lookup: (row) => row.lookup,
    idempotent: (row) => row.idempotent,
    settle: (row) => row.settle,
    bare: (row) => row.bare,
  });
  const byRow = table(recovery, {
    on: (row) => row.on,
    settledBy: (row) => row.row,
    calls: (row) => row.calls,
    p50: (row) => seconds(row.p50Ms),
    p95: (row) => seconds(row.p95Ms),
    max: (row) => seconds(row.maxMs),
    takeoverP95: (row) => seconds(row.takeoverP95Ms),
  });
  return [
    byScenario,
    scenarios.flatMap(({ on, scenario, notes }) => notes.map((note) => `${on}, ${scenario}: ${note}`)),
    hits.length > 0 ? ['Work in flight that was hit, by kind of tool:', ...byPoint] : [],
    recovery.length > 0 ? ['From a kill in mid-call to the recorded result:', ...byRow] : [],
  ];
}

function reportLines(report: Report): string[] {
  const { findings, problems, counts, logs } = report;
  const hidden = findings.length - FINDINGS_SHOWN;
  const faults = [
    ...findings
      .slice(0, FINDINGS_SHOWN)
      .map(
        ({ on, type, taskId, detail }) =>
          `${[on, taskId, wordsOf(type).join(' ')].filter(Boolean).join(', ')}: ${detail}`,
      ),
    ...(hidden > 0 ? [`There are ${hidden} more. --json lists them all.`] : []),
    ...problems,
  ];
  const verdict = [
    `${counted(report.injected, 'fault')} injected, of which ${report.injectionsThatHit} hit work in flight: ${report.workHit} calls and waiting tasks.`,
    Object.entries({ ...counts, falseTimeouts: report.falseTimeouts })
      .map(([type, count]) => `${wordsOf(type).join(' ')} ${count}`)
      .join(', '),
    report.ok ? `Passed, with seed ${report.seed}.` : `FAILED, with seed ${report.seed}. The logs are in ${logs}`,
  ];
  return [...tablesOf(report), faults, verdict]
    .filter((lines) => lines.length > 0)
    .flatMap((lines, at) => (at > 0 ? ['', ...lines] : lines));
}

async function list(asJson: boolean): Promise<void> {
  const { SCENARIOS } = await import('../devtools/drills/scenarios/list.ts');
  const { TEAM_SCENARIOS } = await import('../devtools/drills/teams/scenarios/list.ts');
  const items = [
    ...SCENARIOS.map(({ name, summary, isPlain = false }) => ({ name, summary, baseline: isPlain })),
    ...TEAM_SCENARIOS.map(({ name, summary }) => ({ name, summary, baseline: false })),
  ];
  print(asJson ? jsonLines({ items, next: null }) : table(items, { name: (s) => s.name, what: (s) => s.summary }));
}

async function drill(scenarios: string[], { json = false, list: isListing, ...flags }: Flags): Promise<void> {
  if (isListing) return list(json);
  const { interrupted } = await import('../devtools/stack/processes.ts');
  const { runDrill } = await import('../devtools/drills/drill.ts');
  const stop = new AbortController();
  void interrupted().then(() => stop.abort());
  try {
    const report = await runDrill({ ...flags, scenarios, signal: stop.signal, onProgress: (line) => tell([line]) });
    print(json ? jsonLines(report) : reportLines(report));
    if (!report.ok) process.exitCode = 1;
  } catch (error) {
    if (!stop.signal.aborted) throw error;
    tell(['The drill was interrupted, and its processes are stopped.']);
    process.exitCode = INTERRUPTED;
  }
}

export function addDrillCommand(program: Command): void {
  program
    .command('drill')
    .description('Inject faults into a Palier started for the purpose, and audit the effects')
    .argument('[scenario...]', 'the scenarios to run (default: all)')
    .option('--list', 'list the scenarios')
    .option('--seed <number>', 'repeat the choices of an earlier drill', wholeNumber(0, 2 ** 32))
    .option('--rounds <number>', 'how often to play each scenario', wholeNumber(1, 100), 1)
    .option('--tasks <number>', 'tasks at once in a round (default: 24, or 4 with --config)', wholeNumber(1, 100))
    .addOption(new Option('--store <kind>', 'the store (default: sqlite)').choices(['sqlite', 'postgres', 'both']))
    .option('--baseline', 'audit a plain retrying Temporal activity instead, which fails')
    .option('--config <file>', "kill workers under this config's agents; it must export countEffects")
    .option('--task <file>', 'with --config: the task or tasks to start, as JSON or YAML')
    .option('--patience-ms <number>', 'how long until a task counts as stuck', wholeNumber(1000, 86_400_000), 90_000)
    .option('--json', 'print the report as JSON')
    .action(drill);
}
