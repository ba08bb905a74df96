import { findCall, showCall, startCall, undoCall } from '../ledger/calls/calls.ts';
import { changeTaskAsCaller, type Handlers } from './caller.ts';
import { requireController } from './tasks.ts';

export const calls: Handlers<'calls'> = {
  start: async ({ ledger, caller }, request) => showCall(ledger, caller, await startCall(ledger, caller, request)),
  show: ({ ledger, caller, id }) => showCall(ledger, caller, id),

  async undo(context, { reason }) {
    const { ledger, caller } = context;
    const { id } = await findCall(ledger, caller, context.id);
    await changeTaskAsCaller(context, id, (change) => {
      requireController(caller, change, false);
      return undoCall(change, reason);
    });
    return showCall(ledger, caller, id);
  },
};
