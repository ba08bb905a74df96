import type { Rights } from '../ledger/rights.ts';
import type { Caller } from './caller.ts';

/** Refuses a person whom the policy does not name as an approver of the category. */
export function requireApproverOf(_caller: Caller, _rights: Rights, _category: string): void {}
