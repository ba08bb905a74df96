import { setTimeout as sleep } from 'node:timers/promises';
import { PalierError } from '../domain/errors.ts';
import type { Json } from '../domain/json.ts';
import type { Task } from '../domain/tasks.ts';
import { ShowTask } from '../domain/tasks.ts';
import { rulesOf } from '../domain/waits.ts';
import { hasEnded, splitAgentName } from '../domain/words.ts';
import { reconcile, tryTemporal } from '../ledger/outbox/outbox.ts';
import type { TaskRow } from '../ledger/store/task-rows.ts';
import type { TaskChange } from '../ledger/tasks/change.ts';
import {
  cancelTask,
  completeTask,
  relaunchTask,
  replyToTask,
  resumeTask,
  suspendTask,
} from '../ledger/tasks/controls.ts';
import { startTask } from '../ledger/tasks/start.ts';
import { findTask, listTasks, showTask } from '../ledger/tasks/views.ts';
import { showTree } from '../ledger/teams/views.ts';
import {
  type Asking,
  type Caller,
  type Handlers,
  hasRole,
  owns,
  requireInScope,
  requireOwner,
  steerTask,
} from './caller.ts';

const LONGEST_POLL_PAUSE_MS = 250;

function show({ ledger, caller }: Asking, id: string): Promise<Task> {
  return showTask(ledger, caller, id, ShowTask.parse({}));
}

function requireSteerer(caller: Caller, change: TaskChange, isLifting: boolean): void {
  const { task, agent } = change;
  if (owns(caller, agent)) return;
  if (!hasRole(caller, 'starter') || task.startedBy !== caller.subject) {
    throw new PalierError(
      'forbidden',
      `Only ${task.startedBy}, who started this task, the owner ${agent.owner} or an admin may do this.`,
    );
  }
  const waits = isLifting ? change.pending('suspension', 'handover') : [];
  const reserved = waits.find((wait) => {
    const { liftedBy } = rulesOf(wait);
    return liftedBy !== 'starter' && !(liftedBy === 'opener' && wait.openedBy === caller.subject);
  });
  if (reserved)
    throw new PalierError('forbidden', `Only the owner ${agent.owner} or an admin may lift this (${reserved.reason}).`);
}

async function steer(
  asking: Asking,
  work: (change: TaskChange) => void | Promise<void>,
  { isLifting = false } = {},
): Promise<Task> {
  await findTask(asking.ledger, asking.caller, asking.id);
  await steerTask(asking, asking.id, (change) => {
    requireSteerer(asking.caller, change, isLifting);
    return work(change);
  });
  return show(asking, asking.id);
}

export const tasks: Handlers<'tasks'> = {
  async start(asking, request) {
    requireInScope(asking.caller, splitAgentName(request.agent).identity);
    return show(asking, await startTask(asking.ledger, asking.caller, request));
  },

  list: ({ ledger, caller }, filter) => listTasks(ledger, caller, filter),
  show: ({ ledger, caller, id }, range) => showTask(ledger, caller, id, range),

  async wait(asking, { until, timeoutMs }) {
    const { ledger, caller, id, isAbandoned } = asking;
    // An approval that has just run out needs nobody, although no worker may have recorded that yet.
    const needsPerson = ({ status, wakeAt }: TaskRow): boolean =>
      status === 'awaiting_approval' ? Number(wakeAt) > ledger.now() : status !== 'running' && status !== 'blocked';
    const isReached = (task: TaskRow): boolean => hasEnded(task.status) || (until === 'paused' && needsPerson(task));
    const giveUpAt = Date.now() + timeoutMs;
    for (
      let pauseMs = 10;
      Date.now() < giveUpAt && !isAbandoned();
      pauseMs = Math.min(pauseMs * 1.25, LONGEST_POLL_PAUSE_MS)
    ) {
      if (isReached(await findTask(ledger, caller, id))) break;
      await sleep(pauseMs);
    }
    return show(asking, id);
  },

  cancel: (asking, { reason, keep = false }) => steer(asking, (change) => cancelTask(change, reason, keep)),
  suspend: (asking, { reason }) => steer(asking, (change) => suspendTask(change, reason)),
  resume: (asking, { reason }) => steer(asking, (change) => resumeTask(change, reason), { isLifting: true }),
  reply: (asking, { message }) => steer(asking, (change) => replyToTask(change, message), { isLifting: true }),
  complete: (asking, { output = null, reason }) =>
    steer(asking, (change) => completeTask(change, output as Json, reason), { isLifting: true }),
  tree: ({ ledger, caller, id }, paging) => showTree(ledger, caller, id, paging),

  async relaunch(asking, { agent, reason }) {
    const task = await steer(asking, (change) => {
      const successor = change.rights.require(agent);
      for (const each of [change.agent, successor]) requireOwner(asking.caller, each);
      return relaunchTask(change, successor, reason);
    });
    // The version that it leaves may have no worker to move its workflow.
    await tryTemporal(asking, task.id, () => reconcile(asking, task.id, { wake: false }));
    return task;
  },
};
