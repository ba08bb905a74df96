import { isObject } from '../../../../domain/json.ts';
import type { Mail } from '../../../../domain/messages.ts';
import type { Task } from '../../../../domain/tasks.ts';
import { groupBy } from '../../audit/stories.ts';
import type { Dossier, Dossiers } from './dossier.ts';
import type { TeamEvidence } from './evidence.ts';

const MESSAGE_ID = /msg_\w+/g;

/** The messages that a task's recorded decisions were made on, in order, by the agent's own account. */
function receiptsOf({ steps, error }: Task): string[] {
  return JSON.stringify([steps.map(({ input }) => input), error?.message]).match(MESSAGE_ID) ?? [];
}

/** A sender that has failed decides no more, so for it the alert is the report. One that completes must have seen it. */
function wasTold({ task, sightings }: Dossier, { id }: Mail, alerts: TeamEvidence['alerts']): boolean {
  const isListed = alerts.some(({ kind, message }) => kind === 'dead_letter' && message.includes(id));
  return isListed && (task.status === 'failed' || sightings.some(({ returned }) => returned.includes(id)));
}

function* faultsBetween(sender: Dossier, recipient: Dossier | undefined, sent: Mail[], evidence: TeamEvidence) {
  const ids = sent.map(({ id }) => id);
  const receipts = (recipient ? receiptsOf(recipient.task) : []).filter((id) => ids.includes(id));
  const returned = new Set(sender.sightings.flatMap((seen) => seen.returned));
  for (const message of sent) {
    const { id, to, status } = message;
    const times = receipts.filter((receipt) => receipt === id).length;
    if (times > 1) yield `${id} was taken in ${times} times by ${to}.`;
    else if (times === 1 && returned.has(id)) yield `${id} was taken in by ${to}, and also reported as not.`;
    else if (times === 0 && !wasTold(sender, message, evidence.alerts))
      yield `${id} was neither taken in by ${to} nor reported.`;
    else if (status !== (times === 1 ? 'taken' : 'dead')) yield `${id} is wrongly listed as ${status}.`;
  }
  const places = receipts.map((id) => ids.indexOf(id));
  if (places.some((place, at) => place < (places[at - 1] ?? 0)))
    yield `Its messages to ${recipient?.task.id} were taken in out of order.`;
}

/** Follows each message from its sender. */
export function* mailFaults(sender: Dossier, all: Dossiers, evidence: TeamEvidence): Iterable<string> {
  const { role, task } = sender;
  if (role.sends === undefined) return;
  const sends = task.steps.filter(({ call }) => call === 'send_message');
  if (sends.length !== role.sends) yield `It made ${sends.length} sends, not ${role.sends}.`;

  const stored = new Map(evidence.mail.filter(({ from }) => from === task.id).map((mail) => [mail.id, mail]));
  const sent: Mail[] = [];
  for (const { index, input, output, error } of sends) {
    const message = stored.get(String(isObject(output) && output.messageId));
    if (message) {
      sent.push(message);
      stored.delete(message.id);
    } else if (!error) {
      yield `The send of step ${index} succeeded, and no message was stored.`;
    } else {
      const recipient = all.get(task.id.replace(/[^/]+$/, String(isObject(input) && input.to)));
      const refusal = sender.entries('step.failed').find(({ data }) => data.step === index);
      const [ending] = recipient?.entries('task.ending') ?? [];
      if (error.code !== 'recipient_ended' || !ending || (refusal && refusal.position < ending.position))
        yield `The send of step ${index} was refused without cause (${error.code}).`;
    }
  }
  for (const id of stored.keys()) yield `${id} was stored, and no send accounts for it.`;
  for (const [to, own] of groupBy(sent, (mail) => mail.to)) yield* faultsBetween(sender, all.get(to), own, evidence);
}
