import { LRUCache } from 'lru-cache';
import type { Json } from '../../domain/json.ts';
import type { ToolManifest } from '../../domain/manifest.ts';
import type { MakeCall } from '../../domain/outside.ts';
import {
  personSource,
  requestSource,
  resultSource,
  type Seen,
  type Sieves,
  Source,
  Written,
} from '../../policies/origins/trace.ts';
import { PALIER } from '../ledger.ts';
import { payloadValue, unlessDamaged } from '../payloads.ts';
import type { StepRow, TaskRow } from '../store/task-rows.ts';
import type { TaskChange } from '../tasks/change.ts';
import type { KeptStep, Values } from '../tasks/history.ts';
import { mayHaveRelatives, readTasks } from '../teams/family.ts';

// All that a team's agents have been shown, as the sources of their calls' values. A value may be handed from task to task,
// so it is looked for where it entered the team. What the agents tell one another is left out.

/** Where a source is stored, so that an approver can be shown the passage. */
export type Place = { taskId: string } & (
  | { part: 'request' }
  | { part: 'message'; ref: string; from: string }
  | { part: 'userMessage'; ref: string }
  | { part: 'reason'; ref: string }
  | { part: 'edit'; step: number }
  | { part: 'result' | 'error'; ref: string; step: number }
  /** What a task of another team gave. */
  | { part: 'handed'; ref: string }
);

interface Made {
  tool: ToolManifest;
  written: Written;
  result: Source<Place> | undefined;
}

const made = new WeakMap<Values, Made>();

/** By the digest of a result. They outlast its task's history, which is dropped whenever that waits for a person. */
const sieves = new LRUCache<string, Sieves>({
  maxSize: 64 * 2 ** 20,
  sizeCalculation: ([rest, excepted]) => rest.bytes + excepted.bytes + 1000,
});

function resultOf(row: StepRow, values: Values, { trusted }: ToolManifest, written: Written): Made['result'] {
  const { taskId, seq: step, outputRef, errorRef } = row;
  const { outputText, fields } = values;
  if (outputRef && outputText) {
    const recall = (make: () => Sieves): Sieves => {
      const key = JSON.stringify([outputRef, trusted]);
      const kept = sieves.get(key) ?? make();
      sieves.set(key, kept);
      return kept;
    };
    const place = { taskId, part: 'result', ref: outputRef, step } as const;
    return resultSource<Place>(place, () => payloadValue(outputText), trusted, written, recall);
  }
  if (!errorRef || row.status !== 'failed') return undefined;
  const place = { taskId, part: 'error', ref: errorRef, step } as const;
  return resultSource<Place>(place, () => fields.error?.message ?? '', undefined, written);
}

function madeOf(row: StepRow, values: Values, tool: ToolManifest): Made {
  const kept = made.get(values);
  if (kept?.tool === tool) return kept;
  const written = new Written(() => payloadValue(values.inputText));
  const fresh = { tool, written, result: resultOf(row, values, tool, written) };
  made.set(values, fresh);
  return fresh;
}

type Timed = [at: number, event: Written | Source<Place>];

async function addSteps(
  change: TaskChange,
  steps: readonly KeptStep[],
  given: Source<Place>[],
  events: Timed[],
): Promise<void> {
  const all = await change.ledger.history.values(change.tx, steps);
  let at = 0;
  for (const [seq, { row }] of steps.entries()) {
    const tool = row.effect === null ? undefined : change.rights.tool(row);
    if (!tool || tool.builtIn) continue;
    const values = all[seq] as Values;
    const { written, result } = madeOf(row, values, tool);
    // Whatever the clocks said, a task's own steps stay in order.
    if (row.effect !== 'read' && (row.cap === 'reserved' || row.cap === 'posted')) {
      at = Math.max(at, row.createdAt);
      events.push([at, written]);
    }
    if (result) {
      // Of another task's write in the same millisecond, nobody can say that it came later.
      at = Math.max(at, (row.closedAt ?? row.createdAt) + 0.5);
      events.push([at, result]);
    }
    const { taskId, errorRef: ref, status, editedFrom } = row;
    const input = (): Json => payloadValue(values.inputText);
    if (ref && (status === 'rejected' || status === 'edited'))
      given.push(personSource<Place>({ taskId, part: 'reason', ref }, () => values.fields.error?.message ?? '', input));
    if (editedFrom === null) continue;
    const proposed = (): Json => payloadValue((all[editedFrom] as Values).inputText);
    given.push(personSource<Place>({ taskId, part: 'edit', step: seq }, input, proposed));
  }
}

/** The team that answers for a call. A task that applies a draft belongs to the one that drafted it. */
async function teamOf(change: TaskChange): Promise<TaskRow[]> {
  const { task, home, tx } = change;
  if (!mayHaveRelatives(task) && task.teamId === `task:${task.id}`) return [task];
  const mates = tx.selectFrom('tasks').selectAll().where('teamId', '=', home.task.teamId).where('prunedAt', 'is', null);
  return [...(await mates.where('id', '!=', task.id).orderBy('position').execute()), task];
}

async function messagesOf(change: TaskChange, team: readonly TaskRow[]): Promise<Source<Place>[]> {
  if (team.length === 1 && !change.hasMail) return [];
  const ids = team.map(({ id }) => id);
  const messages = change.tx
    .selectFrom('messages')
    .selectAll()
    .where('taskId', 'in', ids)
    .where('sender', '!=', PALIER.subject);
  const sources: Source<Place>[] = [];
  for (const { taskId, sender, fromTask, bodyRef: ref, origin } of await messages.orderBy('position').execute()) {
    if (fromTask !== null && ids.includes(fromTask)) continue;
    // Not the question that it answers, which the agent wrote.
    const { message = '' } = Object(await change.quote(ref, { isExact: true }));
    const place = { taskId, part: 'message', ref, from: sender } as const;
    sources.push(
      new Source<Place>({ place, read: () => message, origin: fromTask ? 'untrusted' : (origin ?? 'person') }),
    );
  }
  return sources;
}

/** An outside agent's conversation goes on elsewhere, so its calls bring what the user has said. Each text is kept once. */
export async function keepUserMessages(
  change: TaskChange,
  { objective, userMessages = [], untrusted }: Pick<MakeCall, 'objective' | 'userMessages' | 'untrusted'>,
): Promise<void> {
  const texts = new Set([objective ?? [], userMessages].flat());
  if (texts.size === 0 || !change.agent.tools.some(({ sensitive }) => sensitive)) return;
  const origin = untrusted ? 'untrusted' : 'request';
  const rows = [...texts].map(
    (text) => ({ taskId: change.task.id, textRef: change.seal(text, [], { isTyped: true }), origin }) as const,
  );
  await change.saveRows();
  const adding = change.tx
    .insertInto('userMessages')
    .values(rows)
    .onConflict((conflict) => conflict.doNothing());
  for (const { textRef } of await adding.returning('textRef').execute())
    change.note('request.added', { origin }, { message: textRef });
}

async function userMessagesOf(change: TaskChange, team: readonly TaskRow[]): Promise<Source<Place>[]> {
  const ids = team.filter(({ fingerprint }) => change.rights.agent(fingerprint).outside).map(({ id }) => id);
  if (ids.length === 0) return [];
  const rows = change.tx.selectFrom('userMessages').selectAll().where('taskId', 'in', ids).orderBy('position');
  const sources: Source<Place>[] = [];
  for (const { taskId, textRef: ref, origin } of await rows.execute()) {
    const text = (await change.quote(ref, { isExact: true })) ?? null;
    sources.push(new Source<Place>({ place: { taskId, part: 'userMessage', ref }, read: () => text, origin }));
  }
  return sources;
}

/** The outputs of other teams' tasks that this team came after. */
async function handedTo(change: TaskChange, team: readonly TaskRow[]): Promise<Source<Place>[]> {
  const waiting = team.filter(({ onPrerequisiteFailure }) => onPrerequisiteFailure !== null).map(({ id }) => id);
  if (waiting.length === 0) return [];
  const awaited = await change.tx.selectFrom('awaits').select('onId').where('taskId', 'in', waiting).execute();
  const sources: Source<Place>[] = [];
  for (const { id: taskId, outputRef: ref } of await readTasks(
    change,
    awaited.map(({ onId }) => onId),
  )) {
    const output = ref && !team.some(({ id }) => id === taskId) && (await change.quote(ref, { isExact: true }));
    if (ref && output)
      sources.push(
        new Source<Place>({ place: { taskId, part: 'handed', ref }, read: () => output, origin: 'untrusted' }),
      );
  }
  return sources;
}

/** A reviewer's correction of a draft is an edit too. */
async function correctionOf(change: TaskChange): Promise<Source<Place>[]> {
  const { task, tx } = change;
  if (task.applies === null) return [];
  const review = tx
    .selectFrom('reviews')
    .innerJoin('steps', 'steps.id', 'reviews.id')
    .select(['correctionRef', 'steps.inputRef']);
  const { correctionRef, inputRef } = await review.where('reviews.id', '=', task.applies).executeTakeFirstOrThrow();
  const [correction, drafted] = [await change.open(correctionRef), await change.open(inputRef)];
  return [
    personSource<Place>(
      { taskId: task.id, part: 'edit', step: 0 },
      () => correction,
      () => drafted,
    ),
  ];
}

/** Another task's damaged value vouches for nothing, and does not hold this one up. */
export async function seenBy(change: TaskChange): Promise<Seen<Place>> {
  const { task, tx, ledger } = change;
  const team = await teamOf(change);
  const given: Source<Place>[] = [];
  const events: Timed[] = [];
  await change.saveRows();
  for (const member of team) {
    if (member.parentId === null && member.applies === null) {
      const quote = async (ref: string): Promise<Json> => (await change.quote(ref, { isExact: true })) ?? null;
      const request = { objective: await quote(member.objectiveRef), input: await quote(member.inputRef) };
      given.push(
        requestSource<Place>(
          { taskId: member.id, part: 'request' },
          () => request,
          JSON.parse(member.untrusted ?? '[]'),
        ),
      );
    }
    if (member === task) await addSteps(change, await change.allSteps(), given, events);
    else
      await unlessDamaged(async () =>
        addSteps(change, (await ledger.history.load(tx, member.id, member.revision)).steps, given, events),
      );
  }
  for (const sourcesOf of [userMessagesOf, messagesOf, correctionOf, handedTo])
    given.push(...(await sourcesOf(change, team)));
  if (team.length > 1) events.sort(([a], [b]) => a - b);
  return { given, events: events.map(([, event]) => event) };
}
