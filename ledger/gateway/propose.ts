import type { Outcome } from '../../domain/outcome.ts';
import { confirm, requestApproval } from '../approvals/request.ts';
import { termsOf } from '../approvals/terms.ts';
import type { StepRow } from '../store/tables.ts';
import type { TaskChange } from '../tasks/change.ts';
import { type Job, jobFor } from '../tasks/job.ts';
import { move, noteStep } from '../tasks/steps.ts';
import type { GatherJob } from './gather.ts';
import { type Gathered, gatherJobFor, recordGathered, recordMishap } from './gather.ts';
import { noteRuling, type Ruling, refuse, rule } from './judge.ts';

export function beginProposal(change: TaskChange, step: StepRow): Promise<GatherJob> {
  // An earlier try stopped between judging and previewing.
  if (step.state === 'prepare') move(change, step, 'outdated');
  return gatherJobFor(change, step);
}

/** The editor's vote counts only for the very input that they wrote, and only over the facts that they saw. */
async function editorsVoteHolds(change: TaskChange, step: StepRow, written: string): Promise<boolean> {
  if (!step.approvalId || step.inputRef !== written) return false;
  return step.factsRef === termsOf(await change.wait(step.approvalId)).refs.facts;
}

async function finishPreparing(change: TaskChange, step: StepRow, ruling: Ruling): Promise<void> {
  if (await refuse(change, step, ruling)) return;
  if (ruling.course === 'ask') {
    // A reviewer saw one draft by itself, and has not been told that it repeats another.
    if (change.origin && ruling.isRepeat) step.approvalId = null;
    move(change, step, 'prepared');
    return requestApproval(change, step, ruling.why, ruling.rules);
  }
  step.approvalId = null;
  if (step.effect !== 'draft') move(change, step, 'prepared');
  return confirm(change, step, { grantId: ruling.grounds.grantId });
}

/** Judges a write. Gives a job if its preview is to run next. */
export async function judgeProposal(change: TaskChange, step: StepRow, gathered: Gathered): Promise<Job | undefined> {
  const written = step.inputRef;
  if (!(await recordGathered(change, step, gathered))) return undefined;
  if (!(await editorsVoteHolds(change, step, written))) step.approvalId = null;

  const ruling = await rule(change, step);
  await noteRuling(change, step, ruling);
  if (ruling.course !== 'keep' && (await refuse(change, step, ruling))) return undefined;

  move(change, step, 'allowed');
  if (change.rights.tool(step).hasPreview) return jobFor(change, step);
  await finishPreparing(change, step, ruling);
  return undefined;
}

export async function recordPreview(change: TaskChange, step: StepRow, preview: Outcome): Promise<void> {
  if (preview.kind !== 'answered') return recordMishap(change, step, preview);
  step.previewRef = change.sealPart(change.rights.tool(step), 'preview', preview.value);
  const ruling = await rule(change, step);
  noteStep(change, 'step.previewed', step, { ...ruling.grounds, course: ruling.course }, { preview: step.previewRef });
  await finishPreparing(change, step, ruling);
}
