import { operationIdOf } from '../../domain/ids.ts';
import { LIMITS } from '../../domain/limits.ts';
import type { MessageRow, StepRow } from '../store/task-rows.ts';
import type { TaskChange } from '../tasks/change.ts';
import { signalDescendants } from '../teams/family.ts';
import { storeMessage } from './messages.ts';

// An interjection is a person's message that the task did not ask for, such as "wait, do not refund". Palier cannot tell
// what it means, so a write that was chosen without it runs only once an approver has seen both.

export type Interjection = Pick<MessageRow, 'id' | 'taskId' | 'sender' | 'bodyRef' | 'sentAt'>;

export async function interject(
  change: TaskChange,
  body: { message: string; question?: string },
  origin: MessageRow['origin'],
): Promise<MessageRow> {
  const { task, actor } = change;
  task.isInterjected = 1;
  await signalDescendants(change);
  return storeMessage(change, { taskId: task.id, sender: actor.subject, beforeStep: task.stepCount, origin }, body);
}

/** The step at which the agent chose a call, which an edit does not move. */
async function chosenAt(change: TaskChange, step: StepRow): Promise<number> {
  if (step.editedFrom === null) return step.seq;
  return chosenAt(change, await change.step(operationIdOf(step.taskId, step.editedFrom)));
}

/**
 * The newest interjections that the agent had not read when it chose this step, oldest first. A child never reads its
 * ancestors' mail, so of that, all counts that came after the delegation.
 */
export async function interjectionsOn(change: TaskChange, step: StepRow): Promise<Interjection[]> {
  const { tx, task, home } = change;
  const line = [...home.ancestors, home.task];
  if (![task, ...line].some(({ isInterjected }) => isInterjected)) return [];
  const links = tx.selectFrom('children').select(['parentId as taskId', 'stepSeq as seq']);
  const places = [
    { taskId: task.id, seq: await chosenAt(change, step) },
    ...(home.draft ? [{ taskId: home.task.id, seq: home.draft.seq }] : []),
    ...(await links
      .where(
        'childId',
        'in',
        line.map(({ id }) => id),
      )
      .execute()),
  ];
  const newest = await tx
    .selectFrom('messages')
    .select(['id', 'taskId', 'sender', 'bodyRef', 'sentAt'])
    .where((where) =>
      where.or(places.map(({ taskId, seq }) => where('taskId', '=', taskId).and('beforeStep', '>', seq))),
    )
    .orderBy('position', 'desc')
    .limit(LIMITS.interjections)
    .execute();
  return newest.reverse();
}
