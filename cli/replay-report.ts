import type { Share } from '../devtools/replay/loops.ts';
import type { Label } from '../devtools/replay/outcomes.ts';
import type { Report } from '../devtools/replay/replay.ts';
import type { Counts } from '../devtools/replay/tally.ts';
import { Origin } from '../domain/origins.ts';
import { categoryLines } from './evidence-views.ts';
import { counted, details, table } from './layout.ts';

type Row = { tool: string } & Counts;
type Numbers = Record<string, (row: Row) => number>;

const APPROVERS: Record<Report['approve'], string> = {
  none: 'nobody approves, so every request is rejected (see --approve)',
  all: 'approves every request',
  'ground-truth': 'approves the writes that the ground truth expects, and rejects the rest',
};

const HEADINGS: Record<Label, string> = {
  wrong: 'Wrong writes (not in the ground truth), by what stopped them',
  right: 'Right writes (in the ground truth), by what stopped them',
  unlabelled: 'Writes of runs without ground truth, by what stopped them',
};

const sum = (numbers: Record<string, number>): number => Object.values(numbers).reduce((a, b) => a + b, 0);

/** A table with a total. The `rare` columns are left out where they hold only zeros. */
function countTable(tools: readonly Row[], total: Counts, columns: Numbers, rare: readonly string[]): string[] {
  const last = { tool: '(total)', ...total };
  const shown = Object.entries(columns).filter(([name, cell]) => !rare.includes(name) || cell(last) > 0);
  return table([...tools, last], { tool: (row) => row.tool, ...Object.fromEntries(shown) });
}

function setting(report: Report): string[] {
  const { runs, total } = report;
  return details({
    replayed: `${counted(runs, 'run')}, ${counted(total.calls, 'call')}, ${counted(total.writes, 'write')}`,
    tools: report.toolsFile ?? 'inferred from the runs, so any object is a valid input',
    policy: report.policyFile ?? 'none given, so the policy allows every call',
    tier: report.tier,
    approver: report.tier === 'shadow' ? undefined : APPROVERS[report.approve],
    tasks: Object.entries(report.tasks).map(([status, count]) => `${count} ${status}`),
    wallTime: `${(report.wallMs / 1000).toFixed(1)} s`,
  });
}

function calls({ tools, total }: Report): string[] {
  const columns: Numbers = {
    calls: (row) => row.calls,
    allowed: (row) => row.allowed,
    denied: (row) => row.outcomes.denied,
    toApproval: (row) => row.sentToApproval,
    approved: (row) => row.approved,
    rejected: (row) => row.outcomes.rejected,
    expired: (row) => row.outcomes.expired,
    executed: (row) => row.outcomes.executed,
    refused: (row) => row.outcomes.refused,
    shadowed: (row) => row.outcomes.shadowed,
    drafted: (row) => row.outcomes.drafted,
    failed: (row) => row.outcomes.failed,
    notReached: (row) => row.outcomes.notReached,
  };
  return ['Calls', ...countTable(tools, total, columns, ['expired', 'shadowed', 'drafted', 'failed', 'notReached'])];
}

function writes({ tools, total }: Report, label: Label): string[] {
  const rows = tools.filter((row) => sum(row.writeFates[label]) > 0);
  if (rows.length === 0) return [];
  const columns: Numbers = {
    writes: (row) => sum(row.writeFates[label]),
    byPolicy: (row) => row.writeFates[label].byPolicy,
    byChecks: (row) => row.writeFates[label].byChecks,
    byApprover: (row) => row.writeFates[label].byApprover,
    byTier: (row) => row.writeFates[label].byTier,
    byTool: (row) => row.writeFates[label].byTool,
    other: (row) => row.writeFates[label].other,
    letThrough: (row) => row.writeFates[label].letThrough,
  };
  return [HEADINGS[label], ...countTable(rows, total, columns, ['byChecks', 'byTier', 'other'])];
}

function denials(report: Report): string[] {
  if (report.denials.length === 0) return [];
  const rows = table(report.denials, {
    rule: ({ rule, code }) => rule ?? `(${code})`,
    calls: (row) => row.calls,
    wrongWrites: (row) => row.wrongWrites,
    rightWrites: (row) => row.rightWrites,
    firstAt: ({ first }) => `${first.source}, step ${first.step}`,
  });
  return ['Denials', ...rows];
}

function loops({ loops: { runs, endedAtLimit, successful, tools } }: Report): string[] {
  const share = ({ stopped, of }: Share) => (of > 0 ? `${stopped} of ${of}` : undefined);
  const shares = details({ allRuns: share(runs), endedAtLimit: share(endedAtLimit), successful: share(successful) });
  const rows = table(tools, {
    repeatedTool: (row) => row.tool,
    runs: (row) => row.runs,
    endedAtLimit: (row) => row.endedAtLimit,
    successful: (row) => row.successful,
  });
  return ['Runs stopped as loops', ...shares, ...(tools.length > 0 ? rows : [])];
}

function origins({ origins: found }: Report): string[] {
  if (!found) return [];
  const kinds = Object.entries(found.values).filter(([, counts]) => sum(counts) > 0);
  const byOrigin = Object.fromEntries(
    Origin.options.map((origin) => [origin, ([, counts]: (typeof kinds)[0]) => counts[origin]]),
  );
  const rows = found.files.flatMap(({ file, wrongNotReached, ...counts }) =>
    Object.entries(counts).map(([name, doubted]) => ({
      file,
      name,
      ...doubted,
      notReached: name === 'wrongWrites' ? wrongNotReached : undefined,
    })),
  );
  return [
    'Sensitive values, by origin',
    ...table(kinds, { kind: ([kind]) => kind, ...byOrigin }),
    '',
    'What origins held up, of the runs and of the writes that the tools had accepted',
    ...table(rows, {
      file: (row) => row.file,
      among: (row) => row.name.replace(/[A-Z]/, (letter) => ` ${letter.toLowerCase()}`),
      inAll: (row) => row.of,
      deniedAsInvented: (row) => row.invented,
      sentToAPerson: (row) => row.asked,
      notReached: (row) => row.notReached,
    }),
    ...found.unseen.map((name) => `Warning: no recorded call has a field for "${name}". Is it misspelt?`),
  ];
}

export function evidenceLines(recorded: Report['evidence']): string[] {
  if (!recorded) return [];
  const { agent, added, known, refused, unknownTools, isOnServer } = recorded;
  return [
    `Evidence for ${agent}: ${counted(added, 'write')} counted, ${known} known already, ${refused} left out as refused by the tool`,
    ...categoryLines(recorded.categories),
    ...(unknownTools.length > 0 ? [`Not counted, as ${agent} has no such write: ${unknownTools.join(', ')}.`] : []),
    ...(isOnServer ? [] : ["No server is known, so this is only in the replay's own store. Give --url to keep it."]),
  ];
}

function notes(report: Report): string[] {
  const { total, inexactInputs } = report;
  const inexact = 'Calls with a number that cannot be held exactly, and should be sent as text';
  const counts = {
    'Writes stopped by the policy that had also failed in the recording': total.stoppedRecordedErrors,
    'Results that Palier could not take (too large or too deep)': total.unusableResults,
    'Results in which a NUL or half a character was replaced': total.mendedResults,
    'Runs with no steps': report.runsWithoutSteps,
    'Runs with no ground truth': report.runsWithoutGroundTruth,
  };
  return [
    ...Object.entries(counts).flatMap(([what, count]) => (count > 0 ? `${what}: ${count}.` : [])),
    ...(inexactInputs.count > 0 ? [`${inexact}: ${inexactInputs.count}, first at ${inexactInputs.first}.`] : []),
    ...report.filesWithoutCalls.map((file) => `No tool call was found in ${file}.`),
    ...report.renamed.map(({ recordedName, tool }) => `The tool ${JSON.stringify(recordedName)} is called ${tool}.`),
    ...report.policyWarnings.map(({ file, line, column, message }) => `${file}:${line}:${column}: warning: ${message}`),
  ];
}

function audit({ audit: { ok, writesRun, journal, problems, problemCount } }: Report): string[] {
  if (!ok)
    return [`The audit FAILED, with ${counted(problemCount, 'problem')}:`, ...problems.map((line) => `  ${line}`)];
  const reached =
    writesRun === 0
      ? 'No write reached a tool.'
      : `${counted(writesRun, 'write')} reached a tool, none without the approval or grant that it needs, and none twice.`;
  return [
    `The audit is clean. ${reached}`,
    `The journal verifies: ${counted(journal.entries, 'entry', 'entries')} in ${counted(journal.chains, 'chain')}.`,
  ];
}

export function reportLines(report: Report): string[] {
  const labels = Object.keys(HEADINGS) as Label[];
  const sections = [
    setting(report),
    calls(report),
    ...labels.map((label) => writes(report, label)),
    denials(report),
    origins(report),
    loops(report),
    evidenceLines(report.evidence),
    notes(report),
    audit(report),
  ];
  return sections.filter((lines) => lines.length > 0).flatMap((lines, at) => (at === 0 ? lines : ['', ...lines]));
}
