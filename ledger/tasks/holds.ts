import { rulesOf } from '../../domain/waits.ts';
import { agentName, type SuspensionReason } from '../../domain/words.ts';
import type { TaskChange } from './change.ts';
import { resetTries } from './retry.ts';
import { closeWait, isHandedOver, suspend } from './waits.ts';

/** The suspensions that follow from the rights, and last as long as their cause: each with why it applies, if it does. */
export function holdsOn({
  rights,
  agent,
  task,
  principals,
  suspendedAncestor,
}: TaskChange): [SuspensionReason, string | undefined][] {
  const suspension = [task, ...principals]
    .map(({ fingerprint }) => rights.suspensionOf(rights.agent(fingerprint)))
    .find(Boolean);
  const gone = agent.isCurrent ? task.isUnserved && 'has no worker' : 'has changed since this task started';
  return [
    ['parent_suspended', suspendedAncestor && `${suspendedAncestor}, above it, was suspended. Resume that.`],
    [
      'agent_suspended',
      suspension && `${suspension.agent} was suspended by ${suspension.suspendedBy}: ${suspension.reason}`,
    ],
    [
      'key_revoked',
      rights.isVoid(task.keyId) ? `The key ${task.keyId}, which started this task, was revoked.` : undefined,
    ],
    [
      'version_gone',
      gone
        ? `${agentName(agent)} ${gone}. The task goes on only with that very version, or after "task relaunch".`
        : undefined,
    ],
  ];
}

/** The kill switch. It is read in every transaction, so no worker can miss it. */
export function applyHolds(change: TaskChange): void {
  if (change.task.ending) return;
  for (const [reason, why] of holdsOn(change)) {
    const held = change.pending('suspension').find((wait) => wait.reason === reason);
    if (why) {
      const isMoot = isHandedOver(change) && !rulesOf({ kind: 'suspension', reason }).survivesHandover;
      if (!isMoot) suspend(change, reason, why);
    } else if (held) {
      closeWait(change, held, 'answered');
      resetTries(change);
      change.note('task.resumed', { lifted: [reason] });
    }
  }
}
