import { undoIdOf } from '../domain/ids.ts';
import { resolveOperation, undoOperation } from '../ledger/operations/settlement.ts';
import { findOperation, listOperations, showOperation } from '../ledger/operations/views.ts';
import { changeTaskAsCaller, type Handlers, hasRole, requireInScope, requireOwner } from './caller.ts';

export const operations: Handlers<'operations'> = {
  list: ({ ledger, caller }, filter) => listOperations(ledger, caller, filter),
  show: ({ ledger, caller, id }) => showOperation(ledger, caller, id),

  async undo(context, request) {
    const { ledger, caller, id } = context;
    await changeTaskAsCaller(context, (await findOperation(ledger, caller, id)).taskId, (change) => {
      requireOwner(caller, change.agent);
      return undoOperation(change, id, request);
    });
    return showOperation(ledger, caller, undoIdOf(id));
  },

  async resolve(context, request) {
    const { ledger, caller, id } = context;
    await changeTaskAsCaller(context, (await findOperation(ledger, caller, id)).taskId, (change) => {
      requireInScope(caller, change.task.identity);
      if (!hasRole(caller, 'approver')) requireOwner(caller, change.agent);
      return resolveOperation(change, id, request);
    });
    return showOperation(ledger, caller, id);
  },
};
