import { newId } from '../../domain/ids.ts';
import type { AlertKind } from '../../domain/words.ts';
import type { TaskChange } from './change.ts';

export interface NewAlert {
  kind: AlertKind;
  /** The same kind and occasion raise one alert. */
  occasion: string;
  /** Stored in the clear, so it holds names, IDs and codes only. */
  message: string;
  operationId?: string | undefined;
}

export async function raiseAlert(
  change: TaskChange,
  { kind, occasion, message, operationId }: NewAlert,
): Promise<void> {
  const id = newId('alr');
  const alert = { id, kind, occasion, operationId, message };
  const inserted = await change.tx
    .insertInto('alerts')
    .values({ ...alert, taskId: change.task.id, createdAt: change.now })
    .onConflict((conflict) => conflict.doNothing())
    .returning('id')
    .executeTakeFirst();
  if (inserted) change.note('alert.raised', { alertId: id, kind, operationId });
}

export async function acknowledgeAlert(change: TaskChange, id: string, reason: string | undefined): Promise<void> {
  const acknowledged = await change.tx
    .updateTable('alerts')
    .set({ acknowledgedBy: change.actor.subject })
    .where('id', '=', id)
    .where('acknowledgedBy', 'is', null)
    .returning('id')
    .executeTakeFirst();
  if (acknowledged) change.note('alert.acknowledged', { alertId: id }, { reason: change.sealReason(reason) });
}
