import type { Finding, FindingType } from '../../audit/evidence.ts';
import type { Stories } from '../../audit/stories.ts';
import { type Check, dossiersOf } from './dossier.ts';
import { errorFaults } from './errors.ts';
import type { TeamEvidence } from './evidence.ts';
import { graphFaults } from './graphs.ts';
import { loopFaults } from './loops.ts';
import { mailFaults } from './mail.ts';
import { versionFaults } from './versions.ts';

const CHECKS: [FindingType, Check][] = [
  ['loop', loopFaults],
  ['mail', mailFaults],
  ['errorReport', errorFaults],
  ['version', versionFaults],
  ['dependency', graphFaults],
];

/** Judges what is particular to teams. Statuses, effects and the journal are judged as in any drill. */
export function auditTeams(evidence: TeamEvidence, stories: Stories): Finding[] {
  const all = dossiersOf(evidence, stories);
  const cast = new Set(evidence.roles.map(({ taskId }) => taskId));
  return [...all].flatMap(([taskId, dossier]): Finding[] => {
    if (!cast.has(taskId)) return [{ type: 'duplicate', taskId, detail: 'Nobody asked for this task.' }];
    return CHECKS.flatMap(([type, check]) =>
      [...check(dossier, all, evidence)].map((detail) => ({ type, taskId, detail })),
    );
  });
}
