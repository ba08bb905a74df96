import type { Json } from '../../domain/json.ts';
import { type EndStatus, hasEnded } from '../../domain/words.ts';
import { startUndo } from '../operations/undo.ts';
import type { TaskChange } from './change.ts';
import { resetTries } from './retry.ts';
import { dropOpenStep, safeCode } from './steps.ts';
import { closeWait } from './waits.ts';

export type Ending =
  | { status: 'completed'; output: Json }
  | { status: 'failed' | 'cancelled'; code: string; message: string; keep: boolean };

/** Decides how a task ends. From here on it makes no new call; it closes once `windDown` finds nothing left to do. */
export function endTask(change: TaskChange, ending: Ending): void {
  const { task } = change;
  if (task.ending) return;
  if (ending.status === 'completed') {
    task.ending = task.hasShadowed ? 'shadowed' : 'completed';
    task.keep = 1;
    task.outputRef = change.seal(ending.output);
  } else {
    task.ending = ending.status;
    task.keep = ending.keep ? 1 : 0;
    task.errorCode = safeCode(change, ending.code);
    task.errorRef = change.sealText(ending.message);
  }
  for (const wait of change.pending('question', 'suspension', 'handover')) closeWait(change, wait, 'withdrawn');
  resetTries(change);
  const data = { status: task.ending, code: task.errorCode, keep: ending.status === 'completed' ? null : ending.keep };
  change.note('task.ending', data, { output: task.outputRef, reason: task.errorRef });
}

export function failTask(change: TaskChange, code: string, message: string): void {
  endTask(change, { status: 'failed', code, message, keep: change.agent.onFailure === 'keep' });
}

async function undoNewest(change: TaskChange): Promise<boolean> {
  await change.saveRows();
  const step = await change.tx
    .selectFrom('steps')
    .selectAll()
    .where('taskId', '=', change.task.id)
    .where('effect', 'in', ['draft', 'reversible'])
    .where('status', 'in', ['executed', 'verified'])
    .orderBy('seq', 'desc')
    .limit(1)
    .executeTakeFirst();
  if (step) startUndo(change, change.steps.adopt(step), `task_${change.task.ending}`);
  return step !== undefined;
}

/** Takes an ending task one move nearer to its end: what is in flight is settled first, then undos go newest first. */
export async function windDown(change: TaskChange, ending: EndStatus): Promise<void> {
  const { task } = change;
  if (hasEnded(task.status)) return;
  const code = ending === 'cancelled' ? 'cancelled' : 'task_ended';
  await dropOpenStep(change, { code, message: `The task was ${ending} before this call had run.` });
  if (change.openStep || (!task.keep && (await undoNewest(change)))) return;
  task.status = ending;
  change.note(`task.${ending}`, { code: task.errorCode, steps: task.stepCount }, { output: task.outputRef });
}
