import { newId } from '../../domain/ids.ts';
import type { TaskChange } from '../tasks/change.ts';
import { dropQueued } from './queue.ts';
import { progressOf } from './views.ts';

// What an outside agent may take back. Neither lifts a hold, nor stops a write that may have been sent.

export async function withdrawCall(change: TaskChange, callId: string): Promise<void> {
  await change.saveRows();
  const progress = await progressOf(change.tx, callId);
  if (progress.waitsFor === 'nothing') return;
  const message = 'Its caller withdrew it before this call had its turn.';
  if ('queued' in progress) await dropQueued(change, progress.queued, { code: 'withdrawn', message });
  else (await change.step(progress.step.id)).isWithdrawn = 1;
  change.signal('control', newId('withdraw'));
}

/** The task then completes as an idle one does, with nothing undone. */
export function endSession(change: TaskChange): void {
  const { task } = change;
  if (task.ending || task.isSessionOver) return;
  task.isSessionOver = 1;
  change.note('session.ended', { session: task.session });
  change.signal('control', newId('end'));
}
