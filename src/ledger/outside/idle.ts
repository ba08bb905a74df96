import type { TaskChange } from '../task/change.ts';

/** When the task of an outside agent completes for want of a call. */
export function idleAt(_change: TaskChange): number | undefined {
  return undefined;
}

export async function applyIdleness(_change: TaskChange): Promise<void> {}
