import { findCall, runnerOf, showCall, startCall, undoCall } from '../ledger/calls/calls.ts';
import type { TaskRow } from '../ledger/store/task-rows.ts';
import { changeTaskAsCaller, type Handlers } from './caller.ts';
import { requireController } from './tasks.ts';

export const calls: Handlers<'calls'> = {
  start: async ({ ledger, caller }, request) => showCall(ledger, caller, await startCall(ledger, caller, request)),
  show: ({ ledger, caller, id }) => showCall(ledger, caller, id),

  async undo(context, { reason }) {
    const { ledger, caller } = context;
    const undo = (taskId: string): Promise<TaskRow> =>
      changeTaskAsCaller(context, taskId, async (change) => {
        requireController(caller, change, false);
        await undoCall(change, reason);
        return change.task;
      });
    const call = await undo((await findCall(ledger, caller, context.id)).id);
    // Looked for only now, when no reviewer can apply its draft any more.
    const { task } = await runnerOf(ledger, call);
    if (task.id !== call.id) await undo(task.id);
    return showCall(ledger, caller, call.id);
  },
};
