import { listCaps } from '../ledger/caps/caps.ts';
import type { Handlers } from './caller.ts';

export const caps: Handlers<'caps'> = { list: ({ ledger, caller }, { agent }) => listCaps(ledger, caller, agent) };
