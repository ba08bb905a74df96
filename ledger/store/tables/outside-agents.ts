import type { Positioned } from '../columns.ts';

/** What an agent's key acts as. */
export interface OutsideKeyRow {
  keyId: string;
  /** identity@version */
  agent: string;
  useCase: string;
  /** The newest task that the key's calls opened. */
  taskId: string | null;
}

/** A step that came in with a key. */
export interface OutsideCallRow {
  stepId: string;
  taskId: string;
  keyId: string;
  /** For a write: the keyed digest of key, tool and input, by which a resend is known. */
  digest: string | null;
}

export interface OutsideTables {
  outsideKeys: OutsideKeyRow;
  outsideCalls: Positioned<OutsideCallRow>;
}
