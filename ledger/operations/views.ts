import { PalierError } from '../../domain/errors.ts';
import type { Operation } from '../../domain/operations.ts';
import type { Page, Paging } from '../../domain/route.ts';
import { agentName, type OperationStatus } from '../../domain/words.ts';
import type { Ledger } from '../ledger.ts';
import { fetchPage, inScope, type Scope } from '../paging.ts';
import type { OperationRow, StepRow } from '../store/tables.ts';
import { failureOf } from '../tasks/views.ts';
import { iso, isoOrAbsent, loadViewer } from '../viewer.ts';
import { canLandUntil } from './doubt.ts';

function operationsIn({ store }: Ledger, scope: Scope) {
  return store.db
    .selectFrom('operations')
    .innerJoin('tasks', 'tasks.id', 'operations.taskId')
    .selectAll('operations')
    .where(inScope(scope));
}

export async function findOperation(ledger: Ledger, scope: Scope, id: string): Promise<OperationRow> {
  const row = await operationsIn(ledger, scope).where('operations.id', '=', id).executeTakeFirst();
  if (!row) throw new PalierError('not_found', `There is no operation ${id}.`);
  return row;
}

async function present(ledger: Ledger, rows: readonly OperationRow[]): Promise<Operation[]> {
  if (rows.length === 0) return [];
  const { db } = ledger.store;
  const steps = await db
    .selectFrom('steps')
    .selectAll()
    .where(
      'id',
      'in',
      rows.map(({ stepId }) => stepId),
    )
    .execute();
  const rights = await ledger.rights.read(db);
  const viewer = await loadViewer(
    ledger,
    rows.map(({ taskId }) => taskId),
    [
      ...rows.flatMap((row) => [row.errorRef, row.lateRef]),
      ...steps.flatMap((step) => [step.inputRef, step.outputRef, step.errorRef]),
    ],
  );
  const stepsById = new Map(steps.map((step) => [step.id, step]));

  return rows.map((row) => {
    const { id, kind, status, taskId } = row;
    const step = stepsById.get(row.stepId) as StepRow;
    return {
      id,
      kind,
      status,
      taskId,
      step: step.seq,
      stepStatus: step.status,
      agent: agentName(rights.agent(step.fingerprint)),
      tool: step.tool,
      effect: rights.tool(step).effect,
      input: viewer.value(taskId, step.inputRef) ?? null,
      output: kind === 'write' ? viewer.value(taskId, step.outputRef) : undefined,
      error: (kind === 'write' ? failureOf(step, viewer) : undefined) ?? failureOf(row, viewer),
      lateAnswer: viewer.value(taskId, row.lateRef),
      attempts: row.attempt,
      canLandUntil: status === 'unknown' ? iso(canLandUntil(row)) : undefined,
      createdAt: iso(row.createdAt),
      settledAt: isoOrAbsent(row.settledAt),
    };
  });
}

export async function showOperation(ledger: Ledger, scope: Scope, id: string): Promise<Operation> {
  const [operation] = await present(ledger, [await findOperation(ledger, scope, id)]);
  return operation as Operation;
}

export interface OperationFilter extends Paging {
  status?: OperationStatus | undefined;
  taskId?: string | undefined;
}

export async function listOperations(ledger: Ledger, scope: Scope, filter: OperationFilter): Promise<Page<Operation>> {
  const query = operationsIn(ledger, scope).where((where) =>
    where.and({ 'operations.status': filter.status, 'operations.taskId': filter.taskId }),
  );
  const { items, next } = await fetchPage(query, 'operations', 'desc', filter);
  return { items: await present(ledger, items), next };
}
