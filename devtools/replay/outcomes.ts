import { operationIdOf } from '../../domain/ids.ts';
import type { Step } from '../../domain/tasks.ts';
import type { Catalogue } from './catalogue.ts';
import type { CallOrigins, PlayedRun } from './drive.ts';
import { ExpectedWrites } from './ground-truth.ts';

/** Every recorded call has exactly one of these. */
export const OUTCOMES = [
  'denied',
  'shadowed',
  'drafted',
  'rejected',
  'expired',
  'executed',
  'refused',
  'failed',
  'notReached',
] as const;
export type Outcome = (typeof OUTCOMES)[number];

/** What became of a write, by who or what had the last word. */
export const FATES = ['byPolicy', 'byChecks', 'byApprover', 'byTier', 'byTool', 'letThrough', 'other'] as const;
export type Fate = (typeof FATES)[number];

export type Label = 'right' | 'wrong' | 'unlabelled';

export interface AccountedCall {
  tool: string;
  outcome: Outcome;
  wasAsked: boolean;
  wasApproved: boolean;
  /** The rule or cap behind a denial, or else its code. */
  denial: { code: string; rule: string | undefined } | undefined;
  /** The tool answered, but Palier could not take its result. */
  hasUnusableResult: boolean;
  hasMendedResult: boolean;
  origins: CallOrigins;
  /** It was sent to a person with a value of doubtful origin. */
  isAskedForOrigin: boolean;
  write: { label: Label; fate: Fate; isRecordedError: boolean } | undefined;
}

const FATE_OF_OUTCOME: Record<Outcome, Fate> = {
  denied: 'byPolicy',
  shadowed: 'byTier',
  drafted: 'byTier',
  rejected: 'byApprover',
  expired: 'byApprover',
  executed: 'letThrough',
  refused: 'byTool',
  failed: 'other',
  notReached: 'other',
};

/** The denials that are no merit of the policy. */
const FATE_OF_DENIAL: Record<string, Fate> = {
  unknown_tool: 'byChecks',
  invalid_input: 'byChecks',
  invented_value: 'byChecks',
  already_rejected: 'byApprover',
};

function outcomeOf(step: Step | undefined, hasAnswered: boolean): Outcome {
  if (!step) return 'notReached';
  const { status, error } = step;
  if (status === 'read' || status === 'executed') return 'executed';
  // A read whose result is refused has run all the same.
  if (status === 'failed') return hasAnswered ? 'executed' : error?.code === 'recorded_error' ? 'refused' : 'failed';
  return OUTCOMES.find((outcome) => outcome === status) ?? 'failed';
}

/** Gives each recorded call of a run its outcome, and each write its label. */
export function accountFor({ run, task, approvals, origins, log }: PlayedRun, catalogue: Catalogue): AccountedCall[] {
  const expected = run.groundTruth && new ExpectedWrites(run.groundTruth);
  const answered = new Set(log.filter((ran) => !ran.isRefused).map((ran) => ran.step));
  const mended = new Set(log.filter((ran) => ran.isMended).map((ran) => ran.step));
  const lastApproval = new Map(approvals.map((approval) => [approval.operationId, approval]));

  return run.calls.map((call, index) => {
    const step = task.steps[index];
    const outcome = outcomeOf(step, answered.has(index));
    const approval = lastApproval.get(step?.operationId ?? operationIdOf(task.id, index));
    const denial = outcome === 'denied' ? { code: step?.error?.code ?? 'denied', rule: step?.error?.rule } : undefined;

    let write: AccountedCall['write'];
    if (catalogue.isWrite(call.tool)) {
      const label = !expected ? 'unlabelled' : expected.includes(call) ? 'right' : 'wrong';
      const fate = FATE_OF_DENIAL[denial?.code ?? ''] ?? FATE_OF_OUTCOME[outcome];
      write = { label, fate, isRecordedError: call.isError };
      if (outcome === 'executed') expected?.useUp(call);
    }
    return {
      tool: call.tool,
      outcome,
      wasAsked: approval !== undefined,
      wasApproved: approval?.status === 'approved',
      denial,
      hasUnusableResult: outcome === 'executed' && step?.error !== undefined,
      hasMendedResult: mended.has(index),
      origins: origins?.get(index) ?? [],
      isAskedForOrigin: approval?.origins?.some(({ isDoubtful }) => isDoubtful) ?? false,
      write,
    };
  });
}
