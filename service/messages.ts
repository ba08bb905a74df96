import { listMail } from '../ledger/messages/views.ts';
import type { Handlers } from './caller.ts';

export const messages: Handlers<'messages'> = {
  list: ({ ledger, caller }, filter) => listMail(ledger, caller, filter),
};
