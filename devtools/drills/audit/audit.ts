import { auditTeams } from '../teams/audit.ts';
import { unauthorised } from './authority.ts';
import { duplicates, lost, missingUndos, quotaBreaches } from './effects.ts';
import type { Evidence, Finding, PalierRecord } from './evidence.ts';
import { Stories } from './stories.ts';
import { badEnds, callsForPerson, needlessSuspensions } from './tasks.ts';
import { falseTimeouts, type Recovery, recoveries } from './timing.ts';

export interface Audit {
  /** Each finding is a promise that Palier broke. */
  findings: Finding[];
  recoveries: Recovery[];
  /** The scenario of each false timeout. */
  falseTimeouts: string[];
  /** The scenario of each unknown outcome that went to a person. */
  callsForPerson: string[];
}

function journalFaults({ verification }: PalierRecord): Finding[] {
  if (verification.ok) return [];
  const [first] = verification.problems;
  return [{ type: 'journal', detail: `The journal does not verify: ${first?.chain ?? ''} ${first?.problem}` }];
}

/** Judges a run. It knows what the target recorded, what the API says and what the drill did, and nothing else. */
export function audit(evidence: Evidence): Audit {
  const { palier } = evidence;
  const stories = new Stories(palier?.journal ?? []);
  const scenarios = new Map(evidence.expectations.map(({ taskId, scenario }) => [taskId, scenario]));
  const scenarioOf = ({ taskId }: { taskId?: string | undefined }): string => scenarios.get(taskId ?? '') ?? '';
  const keeps = (taskId: string): boolean => stories.ofTask(taskId, 'task.ending').some(({ data }) => data.keep);

  const findings = [
    ...duplicates(evidence),
    ...lost(evidence),
    ...quotaBreaches(evidence),
    ...missingUndos(evidence, keeps),
    ...badEnds(evidence, stories),
    ...(palier ? unauthorised(evidence, palier, stories) : []),
    ...(palier ? needlessSuspensions(evidence, palier, stories) : []),
    ...(palier ? journalFaults(palier) : []),
    ...(evidence.teams ? auditTeams(evidence.teams, stories) : []),
  ];
  return {
    findings: findings.map((finding) => (finding.taskId ? { ...finding, scenario: scenarioOf(finding) } : finding)),
    recoveries: recoveries(evidence, stories),
    falseTimeouts: palier ? falseTimeouts(evidence, palier, stories).map(scenarioOf) : [],
    callsForPerson: palier ? callsForPerson(palier).map(scenarioOf) : [],
  };
}
