import { isObject } from '../domain/json.ts';
import type { OperationJob } from '../ledger/operations/attempts.ts';
import { settlementUsed } from '../ledger/operations/doubt.ts';
import type { Lookup } from '../ledger/operations/settle.ts';
import { invoke } from './invoke.ts';
import { contextOf, copy, type ServedAgent, toolFor, toolResult } from './served-agent.ts';

/** Asks the target about an operation. Only a plain `{ found: false }` means not found; anything odd is a failure. */
export async function lookUp(served: ServedAgent, job: OperationJob): Promise<Lookup> {
  if (!settlementUsed(job.operation).lookup) return { saw: 'no_lookup' };
  const isUndo = job.operation.kind === 'undo';
  const startedAt = served.ledger.now();

  const answer = await invoke(async (signal) => {
    const tool = toolFor(served, job, isUndo ? 'compensate.lookup' : 'lookup');
    const context = { ...contextOf(job, signal), operationId: job.operation.id };
    const found: unknown = await (isUndo ? tool.compensate : tool)?.lookup?.(copy(job.input), context);
    if (!isObject(found) || typeof found.found !== 'boolean')
      throw new Error('lookup must return { found: true } or { found: false }.');
    if (!found.found) return undefined;
    if (isUndo || found.output === undefined) return { kind: 'answered', value: undefined } as const;
    return toolResult(
      job,
      'output',
      { kind: 'answered', value: found.output },
      `The result of ${tool.name}`,
      tool.output,
    );
  }, job.tool.timeoutMs);

  if (answer.kind !== 'answered') return { saw: 'failed', mishap: answer };
  const result = answer.value;
  return result?.kind === 'answered' || result?.kind === 'invalid'
    ? { saw: 'found', result }
    : { saw: 'not_found', startedAt };
}
