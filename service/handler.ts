import type { z } from 'zod';
import type { Route, Routes } from '../domain/routes.ts';
import type { Line } from '../ledger/outbox/line.ts';
import { deliverOwed } from '../ledger/outbox/outbox.ts';
import { changeRights, type RightsChange } from '../ledger/rights/transaction.ts';
import { changeTask, type TaskWork } from '../ledger/tasks/transaction.ts';
import type { Caller } from './caller.ts';

/** How many tasks a change of rights wakes before it returns. The sweep wakes the rest; none can pass the gateway. */
const WAKE_AT_ONCE = 100;

/** One request, whose caller has the route's role. */
export interface Asking extends Line {
  caller: Caller;
  /** What stands for `{id}` in the route's path. */
  id: string;
  /** Whether the caller has gone, or the desk is closing. */
  isAbandoned(): boolean;
}

type Handler<R> = R extends Route
  ? (asking: Asking, request: z.output<R['request']>) => Promise<z.output<R['answer']>>
  : never;

export type HandlersOf<Table> = { [Noun in keyof Table]: { [Verb in keyof Table[Noun]]: Handler<Table[Noun][Verb]> } };

export type Handlers<Noun extends keyof Routes> = HandlersOf<Routes>[Noun];

/** Records a change of a task, then tells its workflow. */
export async function steerTask<Result>(asking: Asking, taskId: string, work: TaskWork<Result>): Promise<Result> {
  return (await changeTask(asking.ledger, taskId, work, asking.caller)).result;
}

/** Records a change of rights that may hold or release tasks, then wakes them. */
export async function steerRights<Result>(
  asking: Asking,
  work: (change: RightsChange) => Promise<Result>,
): Promise<Result> {
  const [result, at] = await changeRights(
    asking.ledger,
    asking.caller,
    async (change) => [await work(change), change.now] as const,
  );
  await deliverOwed(asking, { from: at, to: at }, WAKE_AT_ONCE);
  return result;
}
