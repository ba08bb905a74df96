import { newId } from '../../domain/ids.ts';
import type { Next } from '../../domain/protocol.ts';
import { raiseAlert } from '../alerts/alerts.ts';
import type { TaskChange } from '../tasks/change.ts';
import { endTask } from '../tasks/ending.ts';
import { stopFromTemporal } from '../tasks/news.ts';
import { changeTask } from '../tasks/transaction.ts';
import { suspend } from '../tasks/waits.ts';
import type { Line } from './line.ts';
import { latestRun, type Run, startRun } from './runs.ts';

/** Work that has been due this long without progress is reported. */
const STALLED_MS = 5 * 60_000;

function isLive(run: Run | undefined): boolean {
  return run?.status === 'RUNNING' || run?.status === 'CONTINUED_AS_NEW';
}

/** Draws the consequences of a workflow that is not there to drive its task. `hadRun` is from before the look. */
function accountFor(change: TaskChange, run: Run | undefined, hadRun: boolean): void {
  if (run?.isOurs) {
    if (run.status !== 'COMPLETED') stopFromTemporal(change, run.status.toLowerCase().replace('_', ' '));
  } else if (hadRun) {
    // It may have been terminated long ago, or Temporal may have lost its data. Only a person can tell.
    suspend(change, 'workflow_lost', "Temporal no longer knows this task's workflow. Resume the task, or cancel it.");
  } else if (isLive(run)) {
    const message =
      'Another workflow with this ID is running in the Temporal namespace. Start the task under another ID.';
    endTask(change, { status: 'failed', error: { code: 'id_in_use', message, retryable: false }, keep: true });
  }
}

async function reportStall(change: TaskChange, due: Next): Promise<void> {
  const since = change.task.wakeAt;
  if (!('queue' in due) || since === null || change.now < since + due.timeoutMs + STALLED_MS) return;
  const message = `Nothing has happened since ${new Date(since).toISOString()}. Is a worker polling ${due.queue}?`;
  await raiseAlert(change, { kind: 'stalled', occasion: String(since), message });
}

/**
 * Makes Temporal agree with the store on one task: a task whose workflow was stopped is closed, and one that has work
 * left gets a run that is awake and on the right queue. With `wake`, a live run is rung even if it seems to be in step.
 */
export async function reconcile(line: Line, taskId: string, { wake = true } = {}): Promise<void> {
  const { ledger } = line;
  const before = await ledger.store.db
    .selectFrom('tasks')
    .select('hasRun')
    .where('id', '=', taskId)
    .executeTakeFirstOrThrow();
  const run = await latestRun(line, taskId);
  const isDriven = isLive(run) && run?.isOurs;

  const { next } = await changeTask(ledger, taskId, async (change, due) => {
    change.task.sweptAt = change.now;
    const hasChanged = change.hasNotes;
    if (isDriven) await reportStall(change, due);
    else accountFor(change, run, before.hasRun === 1);
    if (isDriven && (wake || hasChanged)) change.ring('wake', newId('wake'));
  });

  const queue = 'queue' in next ? next.queue : undefined;
  if (!isDriven) {
    if (next.do !== 'end' && !isLive(run)) await startRun(line, taskId, 'again', queue);
    return;
  }
  // A run moves to another agent's queue by itself, unless no worker is left on its own to move it.
  if (queue !== undefined && queue !== run?.queue) await startRun(line, taskId, 'instead', queue);
}
