import type { Json } from '../../domain/json.ts';
import { createMasker, type Masker } from '../../domain/masking.ts';
import type { Ledger } from '../ledger.ts';
import { openSecrets, type Payload, readPayloads } from '../payloads.ts';

type MaybeRef = string | null | undefined;

/** Shows stored values masked. Every value that leaves through the API goes through one. */
export interface Viewer {
  value(taskId: string, ref: MaybeRef): Json | undefined;
  text(taskId: string, ref: MaybeRef): string | undefined;
  unmasked(ref: MaybeRef): Json | undefined;
}

export async function loadViewer(
  { store, keyring }: Ledger,
  taskIds: readonly string[],
  refs: readonly MaybeRef[],
): Promise<Viewer> {
  const texts = await readPayloads(store.db, keyring, refs);
  // The secrets are read last, so that they cover everything that was read before them.
  const query = store.db.selectFrom('tasks').select(['id', 'secrets']).where('secrets', 'is not', null);
  const tasks = taskIds.length > 0 ? await query.where('id', 'in', [...new Set(taskIds)]).execute() : [];
  const maskers = new Map<string, Masker>(tasks.map((task) => [task.id, createMasker(openSecrets(keyring, task))]));
  const plain = createMasker();

  const payloadAt = (ref: MaybeRef): Payload | undefined => {
    const text = ref ? texts.get(ref) : undefined;
    return text === undefined ? undefined : JSON.parse(text);
  };
  const value = (taskId: string, ref: MaybeRef): Json | undefined => {
    const payload = payloadAt(ref);
    return payload && (maskers.get(taskId) ?? plain).value(payload.value, payload.paths);
  };
  return { value, text: (taskId, ref) => value(taskId, ref)?.toString(), unmasked: (ref) => payloadAt(ref)?.value };
}

export function iso(ms: number): string {
  return new Date(ms).toISOString();
}

export function isoOrAbsent(ms: number | null): string | undefined {
  return ms === null ? undefined : iso(ms);
}
