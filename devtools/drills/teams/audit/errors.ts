import { isDeepStrictEqual as isSame } from 'node:util';
import type { Dossier } from './dossier.ts';

function* ownFaults({ role, task: { status, error } }: Dossier): Iterable<string> {
  if (status !== 'failed') return;
  if (!error?.code || !error.message || typeof error.retryable !== 'boolean') {
    yield 'It failed without a typed error.';
    return;
  }
  if (role.code && error.code !== role.code) yield `It failed with ${error.code}, not ${role.code}.`;
  const { taskId, tool, code } = error.cause ?? {};
  if (role.cause && !isSame({ taskId, tool, code }, role.cause))
    yield `Its error does not carry the tool's ${role.cause.code}.`;
}

export function* errorFaults(dossier: Dossier): Iterable<string> {
  const { role, task, children, sightings } = dossier;
  yield* ownFaults(dossier);
  for (const { id, error } of children.filter(({ status }) => status === 'failed')) {
    const isIt = (result: { taskId: string; error?: unknown }): boolean =>
      result.taskId === id && isSame(result.error, error);
    const listed = task.failedChildren?.find(isIt);
    if (!listed) yield `Its result does not list the failure of ${id}.`;
    if (!sightings.some(({ failedChildren }) => failedChildren.some(isIt)))
      yield `Its agent was not shown the error of ${id}.`;
    if (task.status === 'completed' && !(role.accepts && listed?.accepted))
      yield `It completed over the failure of ${id}, which it had not accepted.`;
  }
}
