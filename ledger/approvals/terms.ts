import type { Effect } from '../../domain/words.ts';
import type { StepRow, WaitRow } from '../store/tables.ts';
import type { TaskChange } from '../tasks/change.ts';

/** What an approval asks, fixed when it is opened. */
export interface Terms {
  digest: string;
  needed: number;
  agent: string;
  tool: string;
  effect: Effect;
  category: string;
  amount: number | null;
  rules: string[];
  refs: { input: string; facts: string | null; preview: string | null; resource: string | null };
}

export function termsOf(approval: Pick<WaitRow, 'id' | 'terms'>): Terms {
  if (approval.terms === null) throw new Error(`${approval.id} is not an approval.`);
  return JSON.parse(approval.terms);
}

/** Binds operation, tool, canonical input and facts. The refs are themselves keyed digests of canonical JSON. */
export function approvalDigest(change: TaskChange, step: StepRow): string {
  const { id, tool, inputRef, factsRef, resourceRef, amount } = step;
  return change.ledger.keyring.digest('approval', [id, tool, inputRef, factsRef, resourceRef, amount]);
}
