import { useRef } from 'preact/hooks';
import type { Briefing } from '../../../domain/inbox.ts';
import { api } from '../api.ts';
import { Problem } from '../http.ts';
import { useAction } from '../loading.ts';
import { answersIn, submitOnChord } from '../parts/dialog.tsx';
import { Notice } from '../parts/states.tsx';
import { LongText, Text } from '../parts/text.tsx';
import { Moment } from '../parts/time.tsx';
import { Value } from '../parts/value.tsx';
import { pathTo } from '../shell/address.ts';
import { useKeys } from '../shell/keys.ts';
import { useSession } from '../shell/session.ts';
import { Cancel, Complete, Resolve, Resume } from '../tasks/controls.tsx';
import { phrase } from '../wording.ts';
import { Call, Intent, Part, Stakes, UnseenWarning } from './call.tsx';
import { Objective, Sources } from './context.tsx';
import { type Deciding, Sheet } from './sheet.tsx';

/** An answer goes to the task or the operation, which may since have stopped anew, or been sent again. */
async function requireOpen(id: string): Promise<void> {
  if ((await api.inbox.show(id)).status !== 'pending')
    throw new Problem('wrong_status', 409, 'Somebody has dealt with this meanwhile. Nothing was sent.');
}

function leadOf(briefing: Briefing) {
  const { kind, agent, reason, operation } = briefing;
  if (operation)
    return <Intent briefing={briefing} verb={`got no answer to ${operation.kind === 'undo' ? 'the undo of' : ''}`} />;
  const what =
    kind === 'handover'
      ? `no longer works on this (${phrase(reason).toLowerCase()}).`
      : 'makes no call until a person answers.';
  return (
    <>
      <a href={pathTo('agents', agent)}>{agent}</a> {what}
    </>
  );
}

function standingOf({ status, closedBy }: Briefing, mayAct: boolean, isUnknown: boolean): string {
  if (status === 'expired') return 'Nobody answered in time.';
  if (status !== 'pending') return `${phrase(status)} by ${closedBy}.`;
  if (isUnknown)
    return mayAct ? 'Check at the target before you answer.' : 'Only an approver or the owner can settle this.';
  return mayAct ? '' : "Only the person who started the task, or the agent's owner, can answer.";
}

/** A question, a suspension, a handover or an unknown outcome. */
export function WaitItem({ briefing, onward }: Deciding) {
  const { id, kind, status, taskId, operation, step, detail = '', question } = briefing;
  const { is, person } = useSession();
  const { run, isBusy, problem } = useAction();
  const reply = useRef<HTMLTextAreaElement>(null);
  useKeys({ r: () => reply.current?.focus() });
  const maySteer = is('owner') || (is('starter') && briefing.startedBy === person.subject);
  const mayAct = status === 'pending' && (operation ? is('approver', 'owner') : maySteer);
  const task = { taskId, check: () => requireOpen(id) };

  const send = (event: SubmitEvent): void => {
    event.preventDefault();
    const { message = '' } = answersIn(event.target as HTMLFormElement);
    run(() => task.check().then(() => api.tasks.reply(taskId, { message })));
  };
  const buttons = operation ? (
    <Resolve operation={operation} check={task.check} />
  ) : (
    <>
      <Cancel {...task} />
      <Complete {...task} />
      {kind !== 'question' && <Resume {...task} />}
      <button type="submit" form="reply" class="primary" disabled={isBusy}>
        Send reply
      </button>
    </>
  );
  return (
    <Sheet
      briefing={briefing}
      onward={onward}
      lead={leadOf(briefing)}
      standing={<Text>{standingOf(briefing, mayAct, operation !== undefined)}</Text>}
      problem={problem}
      buttons={mayAct && buttons}
    >
      {operation && <Stakes briefing={briefing} />}
      {step && <UnseenWarning values={[step.input, step.preview, briefing.resource]} />}
      {operation?.lateAnswer !== undefined && (
        <Notice tone="warn">
          An attempt has since reported that it happened. <Value value={operation.lateAnswer} />
        </Notice>
      )}
      {Date.now() < Date.parse(operation?.canLandUntil ?? '') && (
        <Notice tone="info">
          Its request can still land. You can say that it did not happen <Moment at={String(operation?.canLandUntil)} />
          .
        </Notice>
      )}
      <div class="columns">
        <div class="column">
          {operation ? (
            <Part title="What went wrong">
              <LongText>{operation.error?.message ?? detail}</LongText>
              <Value value={{ operation: operation.id, attempts: operation.attempts }} />
            </Part>
          ) : (
            <blockquote>
              <LongText length={2000}>{detail}</LongText>
            </blockquote>
          )}
          {!operation && maySteer && (
            <form id="reply" onSubmit={send} onKeyDown={submitOnChord}>
              <label class="field">
                <span>{question ?? 'Your reply to the agent'}</span>
                <textarea ref={reply} name="message" rows={4} maxLength={20_000} required readOnly={!mayAct} />
              </label>
            </form>
          )}
          {step && <Call input={step.input} preview={step.preview} />}
        </div>
        <div class="column">
          <Objective briefing={briefing} />
          <Sources briefing={briefing} />
        </div>
      </div>
    </Sheet>
  );
}
