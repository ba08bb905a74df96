import { createHash } from 'node:crypto';
import type { Checkpoint } from '../../domain/journal.ts';
import type { Ledger } from '../ledger.ts';
import { entriesUpTo, finalPosition } from './scan.ts';

async function summarise(ledger: Ledger, position: number): Promise<{ entries: number; digest: string }> {
  const digest = createHash('sha256');
  let entries = 0;
  for await (const entry of entriesUpTo(ledger, position)) {
    digest.update(entry.hash);
    entries += 1;
  }
  return { entries, digest: digest.digest('hex') };
}

function sign({ keyring, storeId }: Ledger, { position, entries, digest, at }: Omit<Checkpoint, 'signature'>): string {
  return keyring.digest('checkpoint', [storeId, position, entries, digest, at]);
}

/** A signed digest of every entry so far. Its size does not grow with the journal. */
export async function makeCheckpoint(ledger: Ledger): Promise<Checkpoint> {
  const position = await finalPosition(ledger);
  const body = { position, ...(await summarise(ledger, position)), at: new Date(ledger.now()).toISOString() };
  return { ...body, signature: sign(ledger, body) };
}

export async function checkpointProblem(ledger: Ledger, checkpoint: Checkpoint): Promise<string | undefined> {
  if (sign(ledger, checkpoint) !== checkpoint.signature) return 'The checkpoint was altered, or is of another store.';
  const { entries, digest } = await summarise(ledger, checkpoint.position);
  if (entries < checkpoint.entries) {
    return `The journal holds ${entries} of the ${checkpoint.entries} entries that it held at ${checkpoint.at}.`;
  }
  return digest === checkpoint.digest
    ? undefined
    : `The entries up to ${checkpoint.at} are not those of the checkpoint.`;
}
