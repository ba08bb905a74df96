import type { PalierError } from '../../domain/errors.ts';
import { newId, operationIdOf } from '../../domain/ids.ts';
import type { Json } from '../../domain/json.ts';
import { agentName } from '../../domain/words.ts';
import type { Actor } from '../actor.ts';
import type { Ledger } from '../ledger.ts';
import type { OutsideKeyRow } from '../store/tables/outside-agents.ts';
import type { Setting, TaskChange } from '../tasks/change.ts';
import { createTask, useCaseOf } from '../tasks/create.ts';
import { recordDecision } from '../tasks/decisions.ts';
import { changeTask, commit, underRights } from '../tasks/transaction.ts';
import { bindingOf, type OutsideAgent, requireOutside } from './keys.ts';
import { busyRefusal, endingRefusal, holdRefusal, killSwitchRefusal, mailRefusal } from './refusals.ts';
import { resentStep } from './resend.ts';

// A key has one task at a time. A call is added only under that task's lock, or by whoever replaces the task, so two
// calls that race always see each other, on any number of servers.

export interface Call {
  tool: string;
  input: Json;
}

export type Submission =
  | { is: 'taken' | 'resent'; stepId: string }
  | { is: 'refused'; error: PalierError }
  /** The task's open step has to end first. */
  | { is: 'behind'; stepId: string; error: PalierError };

/** The key's task takes no more calls, or has stopped being the key's task. */
type Detour = { is: 'over' } | { is: 'replaced' };

function digestOf({ keyring }: Ledger, agent: OutsideAgent, { keyId }: OutsideKeyRow, call: Call): string | null {
  const isWrite = agent.tools.some(({ name, effect }) => name === call.tool && effect !== 'read');
  return isWrite ? keyring.digest('request', [keyId, call.tool, call.input]) : null;
}

async function record(
  change: TaskChange,
  agent: OutsideAgent,
  binding: OutsideKeyRow,
  call: Call,
): Promise<Submission> {
  const { task, tx, ledger } = change;
  const stepId = operationIdOf(task.id, task.stepCount);
  await recordDecision(change, { call: call.tool, input: call.input }, { newMail: [], hasChildAtWork: false });
  const error = await endingRefusal(change, agent);
  if (error) return { is: 'refused', error };
  const digest = digestOf(ledger, agent, binding, call);
  await tx.insertInto('outsideCalls').values({ stepId, taskId: task.id, keyId: binding.keyId, digest }).execute();
  return { is: 'taken', stepId };
}

async function addToTask(change: TaskChange, caller: Actor, call: Call): Promise<Submission | Detour> {
  const { task, tx, rights, ledger } = change;
  const binding = await bindingOf(tx, caller);
  if (binding.taskId !== task.id) return { is: 'replaced' };
  const agent = requireOutside(rights, binding.agent);

  const digest = digestOf(ledger, agent, binding, call);
  const earlier = digest === null ? undefined : await resentStep(change, agent, digest);
  if (earlier) return { is: 'resent', stepId: earlier };

  const stop = killSwitchRefusal(rights, agent) ?? (await endingRefusal(change, agent));
  if (stop) return { is: 'refused', error: stop };
  if (task.ending || task.fingerprint !== agent.fingerprint) return { is: 'over' };
  const hold = holdRefusal(change);
  if (hold) return { is: 'refused', error: hold };
  const busy = busyRefusal(change);
  if (busy) return { is: 'behind', stepId: String(change.openStep?.id), error: busy };
  const mail = await mailRefusal(change);
  if (mail) return { is: 'refused', error: mail };

  change.ring('control', newId('call'));
  return record(change, agent, binding, call);
}

/** Opens the key's next task with this call as its first step, unless another call has just done so. */
async function openTask(setting: Setting, caller: Actor, binding: OutsideKeyRow, call: Call) {
  const { tx, rights, ledger } = setting;
  rights.requireUnrevoked(caller);
  const agent = requireOutside(rights, binding.agent);
  const error = killSwitchRefusal(rights, agent);
  if (error) throw error;

  const id = newId('task');
  const won = await tx
    .updateTable('outsideKeys')
    .set({ taskId: id })
    .where('keyId', '=', binding.keyId)
    .where('taskId', binding.taskId === null ? 'is' : '=', binding.taskId)
    .returning('keyId')
    .executeTakeFirst();
  if (!won) return undefined;

  const change = await createTask(setting, caller, {
    ...{ id, teamId: `task:${id}`, requestDigest: ledger.keyring.digest('request', [id, binding.keyId]) },
    ...{ agent, useCase: useCaseOf(agent, binding.useCase), input: null, after: [], onPrerequisiteFailure: undefined },
    objective: `The calls of the outside agent ${agentName(agent)}, run by ${caller.subject}`,
  });
  const submission = await record(change, agent, binding, call);
  change.ring('start', 'start');
  await commit(change);
  return { submission, bells: change.bells };
}

/** Stores an outside agent's call as a decision and a step of its key's task, which the workflow then carries out. */
export async function submitCall(ledger: Ledger, caller: Actor, call: Call): Promise<Submission> {
  while (true) {
    const binding = await bindingOf(ledger.store.db, caller);
    if (binding.taskId !== null) {
      const { result } = await changeTask(ledger, binding.taskId, (change) => addToTask(change, caller, call), caller);
      if (result.is === 'replaced') continue;
      if (result.is !== 'over') return result;
    }
    const opened = await underRights(ledger, (setting) => openTask(setting, caller, binding, call));
    if (!opened) continue;
    await ledger.announce(opened.bells);
    return opened.submission;
  }
}
