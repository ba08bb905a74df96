import { makeCheckpoint, verifyJournal } from '../ledger/journal/verify.ts';
import { listJournal } from '../ledger/journal/views.ts';
import { findTask } from '../ledger/tasks/views.ts';
import type { Handlers } from './caller.ts';

export const journal: Handlers<'journal'> = {
  async show({ ledger, caller }, filter) {
    if (filter.taskId !== undefined) await findTask(ledger, caller, filter.taskId);
    return listJournal(ledger, caller, filter);
  },
  verify: ({ ledger }) => verifyJournal(ledger),
  verifyAgainst: ({ ledger }, { checkpoint }) => verifyJournal(ledger, checkpoint),
  checkpoint: ({ ledger }) => makeCheckpoint(ledger),
};
