import type { StepError } from '../../domain/decision.ts';
import type { Json } from '../../domain/json.ts';
import { LIMITS } from '../../domain/limits.ts';
import type { CallDetails } from '../../domain/outcome.ts';
import type { Spawn } from '../../domain/protocol.ts';
import type { TeamInput } from '../../domain/teams.ts';
import { agentName, hasEnded } from '../../domain/words.ts';
import { raiseAlert } from '../alerts/alerts.ts';
import { notify, storeMessage, unreadFrom } from '../messages/messages.ts';
import { DAMAGED } from '../payloads.ts';
import type { StepRow, TaskRow } from '../store/task-rows.ts';
import type { TaskChange } from '../tasks/change.ts';
import { endInLoop, warnOfLoop } from '../tasks/loops.ts';
import { noteStep } from '../tasks/steps.ts';
import { addAwaits, circleThrough } from './awaits.ts';
import { childrenOf, quoteFrom, readBeforeTheyEnd, readTasks, resultsOf, taskNamed } from './family.ts';

/** Where a call of a built-in tool stands: it has an output, has failed, or waits. */
export type ToolProgress = { output: Json; isTyped?: boolean } | { error: StepError } | { spawn?: Spawn };

/** A tool that is carried out in the store, in the transaction that judges it, and so happens exactly once. */
export interface TeamTool<Input> {
  describe?(change: TaskChange, input: Input): Promise<Partial<CallDetails>>;
  start(change: TaskChange, step: StepRow, input: Input): Promise<ToolProgress>;
  /** Looks again at a call that waits. */
  poll?(change: TaskChange, step: StepRow, input: Input): Promise<ToolProgress>;
}

export function failure(code: string, message: string): { error: StepError } {
  return { error: { code, message } };
}

export async function deadlock(change: TaskChange, step: StepRow, circle: readonly string[]): Promise<ToolProgress> {
  const message = `These tasks would wait for each other for ever: ${circle.join(' waits for ')}.`;
  await raiseAlert(change, { kind: 'deadlock', occasion: step.id, message });
  return failure('deadlock', message);
}

/** Results pass only within a team, so a task outside it is as good as unknown. */
export async function teammatesNamed(
  change: TaskChange,
  names: readonly string[],
): Promise<TaskRow[] | { error: StepError }> {
  const found = new Map<string, TaskRow>();
  for (const name of names) {
    const task = await taskNamed(change, name);
    if (task?.teamId !== change.task.teamId) return failure('unknown_task', `The team has no task ${name}.`);
    found.set(task.id, task);
  }
  return [...found.values()];
}

const LISTED_OBJECTIVE_LENGTH = 200;

/** Mail ends the wait too, since its sender may be one of the tasks that are waited for. */
async function resultsIfDue(change: TaskChange, tasks: readonly TaskRow[]): Promise<ToolProgress | undefined> {
  const allEnded = tasks.every(({ status }) => hasEnded(status));
  if (!allEnded && (await unreadFrom(change)).length === 0) return undefined;
  if (tasks.some(({ status, hasShadowed }) => hasEnded(status) && hasShadowed)) change.task.hasShadowed = 1;
  const output = { allEnded, tasks: await resultsOf(change, tasks) };
  for (const { status, outputRef } of tasks)
    if (hasEnded(status) && (await change.isTyped(outputRef))) return { output, isTyped: true };
  return { output };
}

export const waitForTasks: TeamTool<TeamInput<'wait_for_tasks'>> = {
  async start(change, step, input) {
    const named = input.tasks ? await teammatesNamed(change, input.tasks) : await childrenOf(change);
    if ('error' in named) return named;
    const ids = named.map(({ id }) => id);
    const circle = await circleThrough(change, ids, 'end', 'act');
    const due = await resultsIfDue(change, await readBeforeTheyEnd(change, ids));
    if (due) return due;
    if (circle) return deadlock(change, step, circle);
    await addAwaits(change, ids, 'end', step.id);
    return {};
  },

  async poll(change, step) {
    const awaited = change.tx
      .selectFrom('awaits')
      .select('onId')
      .where('taskId', '=', step.taskId)
      .where('stepId', '=', step.id);
    const ids = (await awaited.orderBy('position').execute()).map(({ onId }) => onId);
    return (await resultsIfDue(change, await readTasks(change, ids))) ?? {};
  },
};

export const listTasks: TeamTool<TeamInput<'list_tasks'>> = {
  async start(change) {
    const { tx, task } = change;
    const rows = await tx
      .selectFrom('tasks')
      .selectAll()
      .where('teamId', '=', task.teamId)
      .orderBy('position')
      .limit(LIMITS.pageSize)
      .execute();
    const edges = await tx
      .selectFrom('awaits')
      .select(['taskId', 'onId'])
      .where(
        'taskId',
        'in',
        rows.map(({ id }) => id),
      )
      .where('stepId', 'is', null)
      .orderBy('position')
      .execute();

    const tasks = [];
    for (const row of rows) {
      const objective = change.mask(
        (await quoteFrom(change, row, row.objectiveRef))?.toString() ?? DAMAGED,
        LISTED_OBJECTIVE_LENGTH,
      );
      const after = edges.filter(({ taskId }) => taskId === row.id).map(({ onId }) => onId);
      const status = row.id === task.id ? 'running' : row.status;
      tasks.push({
        taskId: row.id,
        agent: agentName(row),
        status,
        objective,
        parentId: row.parentId,
        after,
        errorCode: row.errorCode,
      });
    }
    return { output: { tasks } };
  },
};

/** Each message counts one more hop than the last that its sender took in, until a write or a person breaks the chain. */
async function stopBouncing(change: TaskChange, step: StepRow, to: string): Promise<ToolProgress> {
  const { id, hops } = change.task;
  const message = `${hops} messages in a row have passed between tasks with no write and no word from a person.`;
  await notify(change, to, `${id} was stopped. ${message}`, { code: 'loop_detected' });
  await endInLoop(change, message, [step.seq]);
  return failure('loop_detected', message);
}

export const sendMessage: TeamTool<TeamInput<'send_message'>> = {
  async describe(change, { to }) {
    const recipient = await taskNamed(change, to);
    const facts = {
      agent: recipient ? agentName(recipient) : '',
      sameTeam: (recipient ?? change.task).teamId === change.task.teamId,
    };
    return { resource: `tasks/${recipient?.id ?? to}`, facts };
  },

  async start(change, step, input) {
    const { task, agent } = change;
    const named = await taskNamed(change, input.to);
    if (!named || named.id === task.id) return failure('unknown_recipient', `There is no other task ${input.to}.`);
    if (named.sleep === 'blocked' && (await circleThrough(change, [named.id], 'act', 'end'))) {
      return failure(
        'recipient_blocked',
        `${named.id} starts only after this task has ended. It will get this task's result.`,
      );
    }
    const [{ id: to, ending } = named] = await readBeforeTheyEnd(change, [named.id]);
    if (ending) return failure('recipient_ended', `The task ${to} is ${ending}, and reads no more mail.`);

    const hops = task.hops + 1;
    if (hops > agent.limits.maxHops) return stopBouncing(change, step, to);
    if (hops + 2 > agent.limits.maxHops)
      warnOfLoop(change, step, `This is message ${hops} of a chain that may have ${agent.limits.maxHops}.`);

    const dueAt = change.now + agent.limits.ackMs;
    const { id, bodyRef } = await storeMessage(
      change,
      { taskId: to, sender: task.id, fromTask: task.id, hops, dueAt },
      { message: input.message },
    );
    task.mailDueAt ??= dueAt;
    change.signal('message', id, to);
    noteStep(change, 'message.sent', step, { messageId: id, to, hops }, { message: bodyRef });
    return { output: { messageId: id, to } };
  },
};

async function mailOrSilence(
  change: TaskChange,
  step: StepRow,
  { from }: TeamInput<'wait_for_message'>,
): Promise<ToolProgress | undefined> {
  // The sender is read first: whatever it sent before it ended is then there to be found.
  const sender = from === undefined ? undefined : await taskNamed(change, from);
  const senders = await unreadFrom(change);
  if (senders.length > 0) return { output: { from: senders } };
  if (from !== undefined && !sender) return failure('unknown_task', `There is no task ${from}.`);
  if (sender?.ending)
    return failure('sender_ended', `The task ${sender.id} is ${sender.ending}, and sends no more mail.`);
  return change.now < Number(step.dueAt) ? undefined : failure('no_message', 'No message came in time.');
}

export const waitForMessage: TeamTool<TeamInput<'wait_for_message'>> = {
  async start(change, step, input) {
    step.dueAt = change.now + (input.timeoutMs ?? change.agent.limits.ackMs);
    const sender = input.from === undefined ? undefined : await taskNamed(change, input.from);
    const ids = sender ? [sender.id] : [];
    const circle = sender && (await circleThrough(change, ids, 'act', 'act'));
    await readBeforeTheyEnd(change, ids);
    const due = await mailOrSilence(change, step, input);
    if (due) return due;
    if (circle) return deadlock(change, step, circle);
    await addAwaits(change, ids, 'act', step.id);
    return {};
  },
  poll: async (change, step, input) => (await mailOrSilence(change, step, input)) ?? {},
};
