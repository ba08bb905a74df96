import { isObject } from '../../../../domain/json.ts';
import type { Dossier, Dossiers } from './dossier.ts';
import type { TeamEvidence } from './evidence.ts';

export function* versionFaults({ role, task, entries }: Dossier, _all: Dossiers, { agents }: TeamEvidence) {
  if (!role.version) return;
  const { pinned, relaunch, isWithdrawn } = role.version;
  const fingerprintOf = (name: string): unknown => agents.find(({ agent }) => agent === name)?.fingerprint;

  for (const { index, fingerprint, input, output } of task.steps) {
    const due = relaunch && index >= relaunch.fromStep ? relaunch.to : pinned;
    if (fingerprint !== fingerprintOf(due)) yield `Step ${index} has another fingerprint than that of ${due}.`;
    // The code that decides on a read signs its input, and the code that runs it signs its output.
    const stranger = [input, output].flatMap((value) => (isObject(value) && value.by) || []).find((by) => by !== due);
    if (stranger) yield `Step ${index} ran on the code of ${stranger}, not of ${due}.`;
  }
  const last = relaunch?.to ?? pinned;
  if (task.fingerprint !== fingerprintOf(last)) yield `It ended on another fingerprint than that of ${last}.`;
  const moves = entries('task.reassigned').length;
  if (moves !== (relaunch ? 1 : 0)) yield `It changed hands ${moves} times, not ${relaunch ? 1 : 0}.`;
  if (isWithdrawn && !entries('task.suspended').some(({ data }) => data.reason === 'version_gone'))
    yield 'Its version had no worker, and it did not say so.';
}
