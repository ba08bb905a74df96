import { PalierError } from '../../domain/errors.ts';
import { operationIdOf } from '../../domain/ids.ts';
import type { OutsideCall } from '../../domain/outside.ts';
import { STATUS_TOOL } from '../../domain/outside.ts';
import type { StepStatus } from '../../domain/words.ts';
import type { Ledger } from '../ledger.ts';
import { payloadValue, readPayloads, requirePayload } from '../payloads.ts';
import type { Db } from '../store/engine.ts';
import type { StepRow } from '../store/task-rows.ts';

/** Where a call has got to. */
export interface CallProgress {
  step: StepRow;
  waitsFor: 'nothing' | 'work' | 'person';
}

const NOT_RUN = 'Nothing has run.';

const ENDED: Partial<Record<StepStatus, string>> = {
  read: 'Done.',
  verified: 'Done, and checked at the system of record.',
  executed: 'Done. It has not been checked at the system of record.',
  denied: `The call was denied. ${NOT_RUN}`,
  rejected: `A person rejected the call. ${NOT_RUN}`,
  expired: `Nobody approved the call in time. ${NOT_RUN}`,
  shadowed: `The call was only recorded. ${NOT_RUN}`,
  drafted: `The call was kept for a person to review. ${NOT_RUN}`,
  compensated: 'The call ran, and has since been undone.',
  compensation_failed: 'The call ran. It was to be undone, and that failed.',
};

function endedMessage(step: StepRow): string {
  const failure = step.hasHappened ? 'The call ran, and did not check out.' : 'The call failed, and changed nothing.';
  return ENDED[step.status] ?? failure;
}

function pendingState({ step, waitsFor }: CallProgress): string {
  if (step.status === 'awaiting_approval') return 'Nothing has run yet: the call waits for a person to approve it.';
  if (step.status === 'unknown') return 'It is not yet known whether the call took effect. Do not try another way.';
  if (step.state === 'undo') return 'The call ran, and is being undone.';
  if (step.lockState === 'waiting') return 'Nothing has run yet: the call waits for another write to settle.';
  if (step.state === 'verify') return 'The call ran, and is being checked at the system of record.';
  return waitsFor === 'person' ? 'The task is held for a person, and the call with it.' : 'The call is under way.';
}

function messageOf(progress: CallProgress, isResend: boolean): string {
  const { step } = progress;
  return [
    isResend && 'The same call was made a moment ago. This is how that one stands; no second one was made.',
    step.editedFrom !== null && 'An approver changed the input: see editedInput.',
    step.isOpen ? pendingState(progress) : endedMessage(step),
    step.isOpen && `Call ${STATUS_TOOL} with this operationId for the result.`,
  ]
    .filter(Boolean)
    .join(' ');
}

/** How a call stands, or the call that an approver made of it. */
export async function progressOf(db: Db, stepId: string): Promise<CallProgress> {
  // One query, so that the step and its task are of the same moment.
  const { taskStatus, ...step } = await db
    .selectFrom('steps')
    .innerJoin('tasks', 'tasks.id', 'steps.taskId')
    .selectAll('steps')
    .select('tasks.status as taskStatus')
    .where('steps.id', '=', stepId)
    .executeTakeFirstOrThrow();
  // An edit closes its step and appends the next in one transaction.
  if (step.status === 'edited') return progressOf(db, operationIdOf(step.taskId, step.seq + 1));
  const isWithPerson = ['awaiting_approval', 'suspended', 'handed_over'].includes(taskStatus);
  return { step, waitsFor: !step.isOpen ? 'nothing' : isWithPerson ? 'person' : 'work' };
}

function findStep(db: Db, id: string): Promise<StepRow | undefined> {
  return db.selectFrom('steps').selectAll().where('id', '=', id).executeTakeFirst();
}

/** A key sees its own calls and what edits made of them, and no other step. */
export async function requireOwnCall(db: Db, keyId: string, id: string): Promise<void> {
  let step = await findStep(db, id);
  while (step && step.editedFrom !== null) step = await findStep(db, operationIdOf(step.taskId, step.editedFrom));
  const calls = db.selectFrom('outsideCalls').select('stepId').where('keyId', '=', keyId);
  if (step && (await calls.where('stepId', '=', step.id).executeTakeFirst())) return;
  throw new PalierError('not_found', `This key has made no call with the operation ID ${id}.`);
}

export async function callView(
  { store, keyring }: Ledger,
  progress: CallProgress,
  isResend = false,
): Promise<OutsideCall> {
  const { step } = progress;
  const editedRef = step.editedFrom === null ? null : step.inputRef;
  const texts = await readPayloads(store.db, keyring, [step.outputRef, step.errorRef, editedRef]);
  const open = (ref: string | null) => (ref === null ? undefined : payloadValue(requirePayload(texts, ref)));
  return {
    status: step.status,
    pending: step.isOpen === 1,
    message: messageOf(progress, isResend),
    output: open(step.outputRef),
    error: step.errorCode
      ? { code: step.errorCode, message: String(open(step.errorRef)), rule: step.errorRule ?? undefined }
      : undefined,
    warning: step.warning ?? undefined,
    editedInput: open(editedRef),
    resent: isResend || undefined,
    tool: step.tool,
    operationId: step.id,
    taskId: step.taskId,
  };
}
