import { messageOf } from '../domain/errors.ts';
import { isObject } from '../domain/json.ts';
import { LIMITS } from '../domain/limits.ts';
import type { NamedRoute } from '../domain/routes.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { isOutage } from '../ledger/store/store.ts';

export interface Asked {
  route: NamedRoute;
  id: string;
  request: unknown;
}

async function ownerOf({ store: { db } }: Ledger, id: string): Promise<object | undefined> {
  return (
    (await db.selectFrom('waits').select(['taskId', 'operationId']).where('id', '=', id).executeTakeFirst()) ??
    (await db.selectFrom('operations').select(['taskId', 'id as operationId']).where('id', '=', id).executeTakeFirst())
  );
}

/** What a request that failed was about, for its line in the log. The store is not asked while it is out of reach. */
export async function logIdsOf(ledger: Ledger, { route, id, request }: Asked, cause: unknown): Promise<object> {
  const fields = isObject(request) ? request : {};
  const taskId = route.noun === 'tasks' ? id || fields.id : fields.taskId;
  const named = {
    route: `${route.noun}.${route.verb}`,
    id: id || undefined,
    taskId: typeof taskId === 'string' ? taskId.slice(0, LIMITS.idLength) : undefined,
  };
  if (!id || route.noun === 'tasks' || isOutage(cause)) return named;
  return { ...named, ...(await ownerOf(ledger, id).catch((error) => ({ lookup: messageOf(error) }))) };
}
