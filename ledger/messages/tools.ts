import type { TeamInput } from '../../domain/teams.ts';
import { agentName } from '../../domain/words.ts';
import type { StepRow } from '../store/tables.ts';
import type { TaskChange } from '../tasks/change.ts';
import { endInLoop, warnOfLoop } from '../tasks/loops.ts';
import { noteStep } from '../tasks/steps.ts';
import { addAwaits, circleThrough } from '../teams/awaits.ts';
import { readAtGates, taskNamed } from '../teams/gate.ts';
import { deadlock, failure, type Progress, type TeamTool } from '../teams/tool.ts';
import { notify, storeMessage, unreadFrom } from './messages.ts';

/** Each message counts one more hop than the last that its sender took in, until a write or a person breaks the chain. */
async function stopBouncing(change: TaskChange, step: StepRow, to: string): Promise<Progress> {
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
    const [{ id: to, ending } = named] = await readAtGates(change, [named.id]);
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
    change.ring('message', id, to);
    noteStep(change, 'message.sent', step, { messageId: id, to, hops }, { message: bodyRef });
    return { output: { messageId: id, to } };
  },
};

async function mailOrSilence(
  change: TaskChange,
  step: StepRow,
  { from }: TeamInput<'wait_for_message'>,
): Promise<Progress | undefined> {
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
    await readAtGates(change, ids);
    const due = await mailOrSilence(change, step, input);
    if (due) return due;
    if (circle) return deadlock(change, step, circle);
    await addAwaits(change, ids, 'act', step.id);
    return {};
  },
  poll: async (change, step, input) => (await mailOrSilence(change, step, input)) ?? {},
};
