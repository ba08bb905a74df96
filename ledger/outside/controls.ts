import { newId } from '../../domain/ids.ts';
import type { TaskChange } from '../tasks/change.ts';
import { dropOpenSteps, dropStep } from '../tasks/steps.ts';
import { dropQueued } from './queue.ts';
import { progressOf } from './views.ts';

// What an outside agent may take back. Neither lifts a hold, nor stops a write that may have been sent.

export async function withdrawCall(change: TaskChange, callId: string): Promise<void> {
  await change.saveRows();
  const progress = await progressOf(change.tx, callId);
  if (progress.waitsFor === 'nothing') return;
  const what = 'Its caller withdrew it';
  if ('queued' in progress)
    await dropQueued(change, progress.queued, { code: 'withdrawn', message: `${what} before this call had its turn.` });
  else await dropStep(change, await change.step(progress.step.id), 'withdrawn', what);
  change.signal('control', newId('withdraw'));
}

/** The task then completes as an idle one does, with nothing undone. */
export async function endSession(change: TaskChange): Promise<void> {
  const { task } = change;
  if (task.ending || task.isSessionOver) return;
  task.isSessionOver = 1;
  change.note('session.ended', { session: task.session });
  await dropOpenSteps(change, 'withdrawn', 'The session was ended');
  change.signal('control', newId('end'));
}
