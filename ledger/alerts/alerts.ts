import { newId } from '../../domain/ids.ts';
import type { AlertKind } from '../../domain/words.ts';
import type { EntryData } from '../journal/append.ts';
import type { Db } from '../store/engine.ts';
import type { TaskChange } from '../tasks/change.ts';

export interface NewAlert {
  kind: AlertKind;
  /** The same kind and occasion raise one alert. */
  occasion: string;
  /** Stored in the clear, so it holds names, IDs and codes only. */
  message: string;
  operationId?: string | undefined;
  category?: string | undefined;
}

/** A change of a task or of the rights. */
interface Journaled {
  tx: Db;
  now: number;
  note(type: string, data: EntryData): void;
}

/** Raises an alert on an agent version. Its occasion is shared by all agents and tasks, so it must name what it is of. */
export async function raiseAgentAlert(
  change: Journaled,
  { identity, version, taskId }: { identity: string; version: string; taskId?: string },
  { kind, occasion, message, operationId, category }: NewAlert,
): Promise<void> {
  const id = newId('alr');
  const inserted = await change.tx
    .insertInto('alerts')
    .values({ id, kind, occasion, operationId, category, message, identity, version, taskId, createdAt: change.now })
    .onConflict((conflict) => conflict.doNothing())
    .returning('id')
    .executeTakeFirst();
  if (inserted) change.note('alert.raised', { alertId: id, kind, operationId, category });
}

export function raiseAlert(change: TaskChange, alert: NewAlert): Promise<void> {
  const { id, identity, version } = change.task;
  return raiseAgentAlert(change, { identity, version, taskId: id }, { ...alert, occasion: `${id} ${alert.occasion}` });
}

export async function isRaised(db: Db, { kind, occasion }: Pick<NewAlert, 'kind' | 'occasion'>): Promise<boolean> {
  const same = db.selectFrom('alerts').select('id').where('kind', '=', kind).where('occasion', '=', occasion);
  return (await same.executeTakeFirst()) !== undefined;
}

/** Says false if somebody already has. */
export async function markAcknowledged(tx: Db, id: string, acknowledgedBy: string): Promise<boolean> {
  const open = tx
    .updateTable('alerts')
    .set({ acknowledgedBy })
    .where('id', '=', id)
    .where('acknowledgedBy', 'is', null);
  return (await open.returning('id').executeTakeFirst()) !== undefined;
}
