import { makeCheckpoint } from '../ledger/journal/checkpoint.ts';
import { verifyJournal } from '../ledger/journal/verify.ts';
import { acknowledgeAlert } from '../ledger/task/alerts.ts';
import { listAlerts, showAlert } from '../ledger/views/alerts.ts';
import { listJournal } from '../ledger/views/journal.ts';
import { findTask } from '../ledger/views/tasks.ts';
import { requireOwner } from './caller.ts';
import { type Handlers, steerTask } from './handler.ts';

export const journal: Handlers<'journal'> = {
  async show({ ledger, caller }, filter) {
    if (filter.taskId !== undefined) await findTask(ledger, caller, filter.taskId);
    return listJournal(ledger, caller, filter);
  },
  verify: ({ ledger }) => verifyJournal(ledger),
  verifyAgainst: ({ ledger }, { checkpoint }) => verifyJournal(ledger, checkpoint),
  checkpoint: ({ ledger }) => makeCheckpoint(ledger),
};

export const alerts: Handlers<'alerts'> = {
  list: ({ ledger, caller }, filter) => listAlerts(ledger, caller, filter),

  async acknowledge(asking, { reason }) {
    const { ledger, caller, id } = asking;
    await steerTask(asking, String((await showAlert(ledger, caller, id)).taskId), (change) => {
      requireOwner(caller, change.agent);
      return acknowledgeAlert(change, id, reason);
    });
    return showAlert(ledger, caller, id);
  },
};
