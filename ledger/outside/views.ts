import { PalierError } from '../../domain/errors.ts';
import { operationIdOf } from '../../domain/ids.ts';
import type { Keyring } from '../../domain/keyring.ts';
import { LIMITS } from '../../domain/limits.ts';
import type { OutsideCall } from '../../domain/outside.ts';
import { RESENT, STATUS_TOOL } from '../../domain/outside.ts';
import type { StepStatus } from '../../domain/words.ts';
import type { Ledger } from '../ledger.ts';
import { payloadValue, readPayloads, requirePayload } from '../payloads.ts';
import type { Db } from '../store/engine.ts';
import type { QueuedCallRow } from '../store/tables.ts';
import type { StepRow } from '../store/task-rows.ts';

type WaitsFor = 'nothing' | 'work' | 'person';

interface StepProgress {
  step: StepRow;
  waitsFor: WaitsFor;
  /** Whether a person may have written something that goes with its answer. */
  isInterjected: boolean;
  session: string | null;
}

/** Where a call has got to. */
export type CallProgress = StepProgress | (Omit<StepProgress, 'step'> & { queued: QueuedCallRow });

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

function pendingState({ step, waitsFor }: StepProgress): string {
  if (step.status === 'awaiting_approval') return 'Nothing has run yet: the call waits for a person to approve it.';
  if (step.status === 'unknown') return 'It is not yet known whether the call took effect. Do not try another way.';
  if (step.state === 'undo') return 'The call ran, and is being undone.';
  if (step.lockState === 'waiting') return 'Nothing has run yet: the call waits for another write to settle.';
  if (step.state === 'verify') return 'The call ran, and is being checked at the system of record.';
  return waitsFor === 'person' ? 'The task is held for a person, and the call with it.' : 'The call is under way.';
}

function stateOf(progress: CallProgress): string {
  if ('step' in progress) return progress.step.isOpen ? pendingState(progress) : endedMessage(progress.step);
  if (progress.waitsFor !== 'nothing') return 'Nothing has run yet: the call waits for its turn.';
  return progress.queued.errorCode === 'store_restored'
    ? 'The call was given up.'
    : `The call was given up. ${NOT_RUN}`;
}

const HELD = ['suspended', 'handed_over'];

/** How a step stands, or the call that an approver made of it. */
export async function stepProgressOf(db: Db, stepId: string): Promise<StepProgress> {
  // One query, so that the step and its task are of the same moment.
  const { taskStatus, isInterjected, session, ...step } = await db
    .selectFrom('steps')
    .innerJoin('tasks', 'tasks.id', 'steps.taskId')
    .selectAll('steps')
    .select(['tasks.status as taskStatus', 'tasks.isInterjected', 'tasks.session'])
    .where('steps.id', '=', stepId)
    .executeTakeFirstOrThrow();
  // An edit closes its step and appends another in one transaction.
  if (step.status === 'edited') {
    const later = db.selectFrom('steps').select('id').where('taskId', '=', step.taskId).where('seq', '>', step.seq);
    return stepProgressOf(db, (await later.where('editedFrom', '=', step.seq).executeTakeFirstOrThrow()).id);
  }
  const isWithPerson = step.status === 'awaiting_approval' || HELD.includes(taskStatus);
  return {
    step,
    waitsFor: !step.isOpen ? 'nothing' : isWithPerson ? 'person' : 'work',
    session,
    isInterjected: isInterjected === 1,
  };
}

/** `callId` is a step's ID, or a queued call's. */
export async function progressOf(db: Db, callId: string): Promise<CallProgress> {
  if (!callId.startsWith('call_')) return stepProgressOf(db, callId);
  const { taskStatus, passing, isInterjected, session, ...queued } = await db
    .selectFrom('queuedCalls')
    .innerJoin('tasks', 'tasks.id', 'queuedCalls.taskId')
    .selectAll('queuedCalls')
    .select(['tasks.status as taskStatus', 'tasks.isInterjected', 'tasks.session'])
    .select((from) =>
      from
        .selectFrom('steps')
        .select('steps.id')
        .whereRef('steps.taskId', '=', 'tasks.id')
        .where('steps.isOpen', '=', 1)
        .where('steps.status', '=', 'proposed')
        .limit(1)
        .as('passing'),
    )
    .where('queuedCalls.id', '=', callId)
    .executeTakeFirstOrThrow();
  if (queued.stepId !== null) return stepProgressOf(db, queued.stepId);
  // While a read is passing the approval, this call may be the next to do so.
  const isWithPerson = (taskStatus === 'awaiting_approval' && passing === null) || HELD.includes(taskStatus);
  const waitsFor = queued.status === 'dropped' ? 'nothing' : isWithPerson ? 'person' : 'work';
  return { queued, waitsFor, session, isInterjected: isInterjected === 1 };
}

export function idempotencyDigestOf(keyring: Keyring, keyId: string, idempotencyKey: string): string {
  return keyring.digest('request', ['idempotency', keyId, idempotencyKey]);
}

function findStep(db: Db, id: string): Promise<StepRow | undefined> {
  return db.selectFrom('steps').selectAll().where('id', '=', id).executeTakeFirst();
}

/** A key sees its own calls and what edits made of them, and no other step. `name` may be an idempotency key. */
export async function findOwnCall({ store: { db }, keyring }: Ledger, keyId: string, name: string): Promise<string> {
  let step = await findStep(db, name);
  while (step && step.editedFrom !== null) step = await findStep(db, operationIdOf(step.taskId, step.editedFrom));
  const taken = db.selectFrom('outsideCalls').select('stepId').where('keyId', '=', keyId);
  if (step && (await taken.where('stepId', '=', step.id).executeTakeFirst())) return name;
  const queued = db.selectFrom('queuedCalls').select('id').where('keyId', '=', keyId).where('id', '=', name);
  if (await queued.executeTakeFirst()) return name;
  const digest = idempotencyDigestOf(keyring, keyId, name);
  const bound = await db.selectFrom('idempotencyKeys').select('callId').where('digest', '=', digest).executeTakeFirst();
  if (bound) return bound.callId;
  throw new PalierError('not_found', `This key has made no call with the operation ID or idempotency key ${name}.`);
}

/** What people have written that the agent had not read when it made the call. */
function unheardSince(db: Db, taskId: string, seq: number | undefined) {
  return db
    .selectFrom('messages')
    .select(['sender', 'bodyRef'])
    .where('taskId', '=', taskId)
    .where('beforeStep', 'is not', null)
    .where((where) =>
      where.or([where('status', '=', 'pending'), ...(seq === undefined ? [] : [where('beforeStep', '>', seq)])]),
    )
    .orderBy('position', 'desc')
    .limit(LIMITS.interjections)
    .execute();
}

export async function callView(ledger: Ledger, progress: CallProgress, isResend = false): Promise<OutsideCall> {
  const { store, keyring } = ledger;
  const { waitsFor } = progress;
  const [call, step] = 'step' in progress ? [progress.step, progress.step] : [progress.queued];
  const pending = waitsFor !== 'nothing';
  const editedRef = step && step.editedFrom !== null ? step.inputRef : null;
  const mail = progress.isInterjected ? await unheardSince(store.db, call.taskId, step?.editedFrom ?? step?.seq) : [];
  const refs = [step?.outputRef ?? null, call.errorRef, editedRef, ...mail.map(({ bodyRef }) => bodyRef)];
  const texts = await readPayloads(store.db, keyring, refs);
  const pruned = store.db
    .selectFrom('tasks')
    .select('id')
    .where('id', '=', call.taskId)
    .where('prunedAt', 'is not', null);
  const isPruned = refs.some((ref) => ref && !texts.has(ref)) && (await pruned.executeTakeFirst()) !== undefined;
  const open = (ref: string | null | undefined) =>
    !ref || isPruned ? undefined : payloadValue(requirePayload(texts, ref));
  const messages = mail
    .toReversed()
    .map(({ sender, bodyRef }) => ({ from: sender, message: Object(open(bodyRef)).message }));
  const sentences = [
    isResend && RESENT,
    editedRef && 'An approver changed the input: see editedInput.',
    stateOf(progress),
    isPruned && 'The retention rule has deleted its values.',
    pending && `Call ${STATUS_TOOL} with this operationId for the result.`,
  ];
  return {
    status: step?.status ?? (pending ? 'proposed' : 'failed'),
    pending,
    waitsFor: pending ? waitsFor : undefined,
    message: sentences.filter(Boolean).join(' '),
    output: open(step?.outputRef),
    error: call.errorCode
      ? { code: call.errorCode, message: String(open(call.errorRef) ?? ''), rule: step?.errorRule ?? undefined }
      : undefined,
    warning: step?.warning ?? undefined,
    editedInput: open(editedRef),
    messages: messages.length > 0 && !isPruned ? messages : undefined,
    resent: isResend || undefined,
    tool: call.tool,
    operationId: call.id,
    taskId: call.taskId,
    session: progress.session ?? undefined,
  };
}
