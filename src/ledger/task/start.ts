import { PalierError } from '../../domain/errors.ts';
import { newId } from '../../domain/ids.ts';
import type { Json } from '../../domain/json.ts';
import type { AgentManifest } from '../../domain/manifest.ts';
import { pathsFor } from '../../domain/masking.ts';
import type { StartTask } from '../../domain/requests.ts';
import { agentName } from '../../domain/words.ts';
import type { BellRow, TaskRow } from '../../store/tables.ts';
import type { Actor } from '../actor.ts';
import type { Ledger } from '../ledger.ts';
import { TaskChange } from './change.ts';
import { commit, underRights } from './transaction.ts';

/** The use case that a request means: the one it names, else `default`, else the agent's only one. */
export function useCaseOf(agent: AgentManifest, named: string | undefined): string {
  const useCase = named ?? (agent.useCases.length === 1 ? agent.useCases[0] : 'default');
  if (useCase !== undefined && agent.useCases.includes(useCase)) return useCase;
  const problem = named === undefined ? 'needs a use case' : `has no use case ${named}`;
  throw new PalierError('unknown_use_case', `${agentName(agent)} ${problem}. It has: ${agent.useCases.join(', ')}.`);
}

type Particular = Pick<TaskRow, 'id' | 'requestDigest' | 'useCase'>;

function newTask(particular: Particular, agent: AgentManifest, actor: Actor, now: number): TaskRow {
  return {
    ...particular,
    identity: agent.identity,
    version: agent.version,
    fingerprint: agent.fingerprint,
    objectiveRef: '',
    inputRef: '',
    startedBy: actor.subject,
    keyId: actor.keyId,
    status: 'running',
    state: 'observe',
    ending: null,
    keep: 0,
    outputRef: null,
    errorCode: null,
    errorRef: null,
    hasShadowed: 0,
    turn: 0,
    stepCount: 0,
    fallbacks: 0,
    revision: 0,
    tries: 0,
    failingSince: null,
    retryAt: null,
    secrets: null,
    deadlineAt: now + agent.limits.deadlineMs,
    wakeAt: now,
    hasRun: 0,
    sweptAt: now,
    createdAt: now,
    updatedAt: now,
  };
}

/** Records a task and the duty to start its workflow. The store remembers an ID for good; Temporal does not. */
export function startTask(ledger: Ledger, actor: Actor, request: StartTask): Promise<{ id: string; bells: BellRow[] }> {
  const id = request.id ?? newId('task');
  const input = (request.input ?? null) as Json;
  const asked = [id, request.agent, request.objective, input, request.useCase ?? 'default'];
  const requestDigest = ledger.keyring.digest('request', asked);

  return underRights(ledger, async (setting) => {
    const { tx, rights } = setting;
    await ledger.store.engine.lock(tx, `task:${id}`, 'exclusive');
    const known = await tx.selectFrom('tasks').select('requestDigest').where('id', '=', id).executeTakeFirst();
    if (known?.requestDigest === requestDigest) return { id, bells: [] };
    if (known)
      throw new PalierError('task_conflict', `The task ${id} exists, with another request. Choose another ID.`);

    const agent = rights.require(request.agent);
    const useCase = useCaseOf(agent, request.useCase);
    const task = newTask({ id, requestDigest, useCase }, agent, actor, ledger.now());
    await tx.insertInto('tasks').values(task).execute();

    const change = new TaskChange(setting, task, actor);
    task.objectiveRef = change.seal(request.objective);
    // A task's input usually carries what its tools will be given, under the same names.
    task.inputRef = change.seal(input, [...new Set(agent.tools.flatMap((tool) => pathsFor(tool.secrets, 'input')))]);
    const data = { agent: agentName(agent), fingerprint: agent.fingerprint, useCase, keyId: actor.keyId };
    change.note('task.started', data, { objective: task.objectiveRef, input: task.inputRef });
    change.ring('start', 'start');
    return { id, bells: (await commit(change, id)).bells };
  });
}
