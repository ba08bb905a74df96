import { showTeam } from '../ledger/teams/views.ts';
import type { Handlers } from './caller.ts';

export const teams: Handlers<'teams'> = {
  show: ({ ledger, caller, id }, paging) => showTeam(ledger, caller, id, paging),
};
