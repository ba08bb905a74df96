import { sql } from 'kysely';
import { PalierError } from '../../domain/errors.ts';
import type { TaskEvent, TaskEvents } from '../../domain/events.ts';
import { hasEnded, StepStatus } from '../../domain/words.ts';
import { chainOf, END_ENTRIES, fieldsOf, refsOf } from '../journal/journal.ts';
import type { Ledger } from '../ledger.ts';
import { firstThatFit } from '../page-size.ts';
import type { JournalRow } from '../store/tables.ts';
import { iso, loadViewer, type Scope, taskErrorOf } from '../viewer.ts';
import { findTask } from './views.ts';

// A task's events are entries of its chain in the journal, whose order is final and the same everywhere. A starter may
// see a task and not the journal, so only what these lists name is shown: no facts, grants, voters or reviews.

const TYPES = [
  ...['started', 'unblocked', 'asked', 'replied', 'suspended', 'resumed', 'handed_over', 'reassigned', 'ending'].map(
    (verb) => `task.${verb}`,
  ),
  ...END_ENTRIES,
  ...[...StepStatus.options, 'queued', 'confirmed', 'unverified'].map((status) => `step.${status}`),
  ...['requested', 'renewed', 'voted', 'edited', 'rejected', 'expired', 'withdrawn'].map((verb) => `approval.${verb}`),
  ...['attempt.unknown', 'undo.started', 'child.started'],
];
const FIELDS = ['agent', 'useCase', 'to', 'step', 'tool', 'operationId', 'childId', 'status', 'code', 'rule', 'reason'];
const APPROVAL_FIELDS = ['approvalId', 'votes', 'needed', 'expiresAt'];
const VALUES = ['objective', 'input', 'output', 'preview', 'error', 'question', 'message', 'detail'];
const PAGE = 200;

function shownRefs(row: JournalRow): [name: string, ref: string][] {
  const { reason, summary, ...refs } = refsOf(row);
  // Elsewhere these two are what a person typed for the journal.
  const why = row.type.startsWith('step.') ? reason : row.type === 'task.handed_over' && summary;
  return Object.entries({ ...refs, ...(why && { message: why }) }).filter(([name]) => VALUES.includes(name));
}

export async function eventsAfter(ledger: Ledger, scope: Scope, taskId: string, after: number): Promise<TaskEvents> {
  const { db } = ledger.store;
  // Read first, so that the entries are at least as new.
  const task = await findTask(ledger, scope, taskId);
  const chain = chainOf(taskId);
  const found = await db
    .selectFrom('journal')
    .selectAll()
    .where('chain', '=', chain)
    .where('seq', '>', after)
    .where(sql`type || ''`, 'in', TYPES)
    .orderBy('seq')
    .limit(PAGE + 1)
    .execute();
  const isOver = hasEnded(task.status) && task.wakeAt === null;
  if (found.length === 0) {
    const head = await db.selectFrom('chains').select('seq').where('name', '=', chain).executeTakeFirst();
    if (after <= Number(head?.seq)) return { items: [], isOver };
    const message = `The task ${taskId} has no event ${after}. If the store was restored, watch it from the start.`;
    throw new PalierError('invalid_request', message);
  }

  const refsOfRow = (row: JournalRow): string[] => shownRefs(row).map(([, ref]) => ref);
  const { rows } = await firstThatFit(ledger, found.slice(0, PAGE), refsOfRow);
  // It may have ended since it was read.
  const ended = rows.some(({ type }) => END_ENTRIES.includes(type)) ? await findTask(ledger, scope, taskId) : task;
  const viewer = await loadViewer(ledger, [taskId], [ended.errorRef, ...rows.flatMap(refsOfRow)]);
  const items = rows.map((row): TaskEvent => {
    const fields = Object.entries(fieldsOf(row.data) ?? {}).filter(
      ([name]) => FIELDS.includes(name) || APPROVAL_FIELDS.includes(name),
    );
    const values = shownRefs(row).map(([name, ref]) => [name, viewer.value(taskId, ref)]);
    const event = {
      id: row.seq,
      type: row.type,
      at: iso(row.at),
      taskId,
      data: Object.fromEntries([...fields, ...values]),
    };
    if (!END_ENTRIES.includes(row.type)) return event;
    return {
      ...event,
      type: 'task.ended',
      data: { status: row.type.slice('task.'.length), ...event.data, error: taskErrorOf(ended, viewer) },
    };
  });
  return { items, isOver: isOver && rows.length === found.length };
}
