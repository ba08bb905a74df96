import { isDeepStrictEqual as isSame } from 'node:util';
import type { AgentVersion } from '../../../domain/agents.ts';
import type { Alert } from '../../../domain/alerts.ts';
import type { JournalEntry } from '../../../domain/journal.ts';
import { isObject } from '../../../domain/json.ts';
import type { Mail } from '../../../domain/messages.ts';
import type { Task } from '../../../domain/tasks.ts';
import type { TaskResult } from '../../../domain/teams.ts';
import { hasEnded } from '../../../domain/words.ts';
import type { Finding, FindingType } from '../audit/evidence.ts';
import { groupBy, type Stories, timeOf } from '../audit/stories.ts';

/** What must become of a team's task, beyond its status. */
export interface Role {
  taskId: string;
  /** The code that it must fail with, and the tool's error that must lie behind that. */
  code?: string;
  cause?: { taskId: string; tool: string; code: string };
  /** Its agent accepts its children's failures. */
  accepts?: boolean;
  loop?: { warnings: number; isStopped: boolean };
  /** How many messages it sends. It also records the ID of each that it receives, in a step's input or its error. */
  sends?: number;
  version?: { pinned: string; relaunch?: { to: string; fromStep: number }; isWithdrawn?: boolean };
  graph?: { after: string[]; isDoomed: boolean };
}

/** What an agent was shown for one decision, whether or not that decision came to count. */
export interface Sighting {
  taskId: string;
  at: number;
  warnings: number;
  /** The IDs of the messages that Palier reported as undelivered. */
  returned: string[];
  prerequisites: TaskResult[];
  failedChildren: TaskResult[];
}

/** `roles` and `sightings` are the drill's own record. The rest comes from Palier's API. */
export interface TeamEvidence {
  roles: Role[];
  sightings: Sighting[];
  tasks: Task[];
  mail: Mail[];
  alerts: Alert[];
  agents: Pick<AgentVersion, 'agent' | 'fingerprint'>[];
}

/** All that is known of one task. */
interface Dossier {
  role: Role;
  task: Task;
  sightings: Sighting[];
  alerts: Alert[];
  children: Task[];
  entries(type: string): JournalEntry[];
}

type Dossiers = ReadonlyMap<string, Dossier>;

/** Gives a sentence for each promise that was broken to one task. */
type Check = (dossier: Dossier, all: Dossiers, evidence: TeamEvidence) => Iterable<string>;

/** A task that Palier does not list gets no dossier. The main audit reports it as stuck. */
function dossiersOf(evidence: TeamEvidence, stories: Stories): Dossiers {
  const roles = new Map(evidence.roles.map((role) => [role.taskId, role]));
  const sightings = groupBy(evidence.sightings, ({ taskId }) => taskId);
  const alerts = groupBy(evidence.alerts, ({ taskId }) => taskId ?? '');
  const children = groupBy(evidence.tasks, ({ parentId }) => parentId ?? '');
  return new Map(
    evidence.tasks.map((task): [string, Dossier] => [
      task.id,
      {
        role: roles.get(task.id) ?? { taskId: task.id },
        task,
        sightings: sightings.get(task.id) ?? [],
        alerts: alerts.get(task.id) ?? [],
        children: children.get(task.id) ?? [],
        entries: (type) => stories.ofTask(task.id, type),
      },
    ]),
  );
}

function* loopFaults({ role: { loop }, task, sightings, alerts, entries }: Dossier): Iterable<string> {
  if (!loop) return;
  const { warnings, isStopped } = loop;
  const given = [task.steps.filter(({ warning }) => warning).length, entries('loop.warned').length];
  const wrong = given.find((count) => count !== warnings);
  if (wrong !== undefined) yield `It was warned ${wrong} times, not ${warnings}.`;
  if (!sightings.some((seen) => seen.warnings >= warnings)) yield 'Its agent was not shown every warning.';

  const raised = alerts.filter(({ kind }) => kind === 'loop').length;
  if (raised !== Number(isStopped)) yield `It has ${raised} alerts of a loop, not ${Number(isStopped)}.`;
  if (!isStopped) return;
  if (task.error?.code !== 'loop_detected') yield 'It looped, and was not stopped for it.';
  else if (!task.error.steps?.includes(task.stepCount - 1)) yield 'Its error does not name the steps of the loop.';
}

const MESSAGE_ID = /msg_\w+/g;

/** The IDs of the messages that a task received, in order, as its agent recorded them. */
function receiptsOf({ steps, error }: Task): string[] {
  return JSON.stringify([steps.map(({ input }) => input), error?.message]).match(MESSAGE_ID) ?? [];
}

/** An undelivered message must raise an alert, and be shown to its sender unless that task has failed. */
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

/** Each message must be received once and in order, or else be reported as undelivered. */
function* mailFaults(sender: Dossier, all: Dossiers, evidence: TeamEvidence): Iterable<string> {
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

function* errorFaults(dossier: Dossier): Iterable<string> {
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

function* versionFaults({ role, task, entries }: Dossier, _all: Dossiers, { agents }: TeamEvidence) {
  if (!role.version) return;
  const { pinned, relaunch, isWithdrawn } = role.version;
  const fingerprintOf = (name: string): unknown => agents.find(({ agent }) => agent === name)?.fingerprint;

  for (const { index, fingerprint, input, output } of task.steps) {
    const due = relaunch && index >= relaunch.fromStep ? relaunch.to : pinned;
    if (fingerprint !== fingerprintOf(due)) yield `Step ${index} has another fingerprint than that of ${due}.`;
    // The drill's agents put their version in the field `by` of a read's input, and its tools in that of the output.
    const stranger = [input, output].flatMap((value) => (isObject(value) && value.by) || []).find((by) => by !== due);
    if (stranger) yield `Step ${index} ran on the code of ${stranger}, not of ${due}.`;
  }
  const last = relaunch?.to ?? pinned;
  if (task.fingerprint !== fingerprintOf(last)) yield `It ended on another fingerprint than that of ${last}.`;
  const moves = entries('task.reassigned').length;
  if (moves !== (relaunch ? 1 : 0)) yield `It changed hands ${moves} times, not ${relaunch ? 1 : 0}.`;
  if (isWithdrawn && !entries('task.suspended').some(({ data }) => data.reason === 'version_gone'))
    yield 'Its version had no worker, and it did not say so.';
}

function* orderFaults({ sightings }: Dossier, id: string, prerequisite: Dossier | undefined): Iterable<string> {
  const { status, output, error } = prerequisite?.task ?? {};
  const [end] = prerequisite?.entries(`task.${status}`) ?? [];
  if (sightings.some(({ at }) => !end || at < timeOf(end))) yield `It decided before ${id} had ended.`;
  const isShown = sightings.every(({ prerequisites }) => {
    const seen = prerequisites.find(({ taskId }) => taskId === id);
    return isSame([seen?.status, seen?.output, seen?.error], [status, output, error]);
  });
  if (!isShown) yield `It decided without the result of ${id}.`;
}

function* graphFaults(dossier: Dossier, all: Dossiers): Iterable<string> {
  const { role, task, sightings, alerts, entries } = dossier;
  if (!role.graph) return;
  const { after, isDoomed } = role.graph;
  const prerequisites = after.map((id) => all.get(id));

  if (alerts.some(({ kind }) => kind === 'asleep')) yield 'It slept until the watchdog rang.';
  if (!hasEnded(task.status)) {
    const isFree = prerequisites.every((other) => other && hasEnded(other.task.status));
    if (isFree && sightings.length === 0) yield 'It was left asleep.';
    return;
  }
  const wakings = after.length > 0 && !isDoomed ? 1 : 0;
  const due = { 'task.started': 1, 'task.unblocked': wakings, 'task.woken': wakings, 'task.ending': 1 };
  for (const [type, count] of Object.entries(due)) {
    if (entries(type).length !== count) yield `Its journal has ${type} ${entries(type).length} times, not ${count}.`;
  }
  if (isDoomed && sightings.length > 0) yield 'It ran although a prerequisite had failed.';
  if (!isDoomed && sightings.length === 0) yield 'It ended without ever running.';
  for (const id of after) yield* orderFaults(dossier, id, all.get(id));
}

const CHECKS: [FindingType, Check][] = [
  ['loop', loopFaults],
  ['mail', mailFaults],
  ['errorReport', errorFaults],
  ['version', versionFaults],
  ['dependency', graphFaults],
];

/** Judges what is particular to teams. Statuses, effects and the journal are judged as in any drill. */
export function auditTeams(evidence: TeamEvidence, stories: Stories): Finding[] {
  const all = dossiersOf(evidence, stories);
  const cast = new Set(evidence.roles.map(({ taskId }) => taskId));
  return [...all].flatMap(([taskId, dossier]): Finding[] => {
    if (!cast.has(taskId)) return [{ type: 'duplicate', taskId, detail: 'Nobody asked for this task.' }];
    return CHECKS.flatMap(([type, check]) =>
      [...check(dossier, all, evidence)].map((detail) => ({ type, taskId, detail })),
    );
  });
}
