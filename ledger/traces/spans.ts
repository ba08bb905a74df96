import { sql } from 'kysely';
import type { JsonObject } from '../../domain/json.ts';
import type { ToolManifest } from '../../domain/manifest.ts';
import { attemptPart, type EndedSpan, type SpanKey, spanOf } from '../../domain/traces.ts';
import { agentName } from '../../domain/words.ts';
import { chainOf, END_ENTRIES, fieldsOf } from '../journal/journal.ts';
import type { Ledger } from '../ledger.ts';
import type { Rights } from '../rights/rights.ts';
import type { JournalRow } from '../store/tables.ts';
import type { TaskRow } from '../store/task-rows.ts';

// The spans that the journal tells of. Each runs from one entry to a later one, and takes only entries' `data`, which
// holds names, IDs and codes.

type Position = Pick<JournalRow, 'taskId' | 'seq' | 'type' | 'at'>;
type Entry = Position & { data: JsonObject };
type Attributes = EndedSpan['attributes'];

interface Kind {
  name: string;
  /** `tool` is undefined for a name that the agent made up. */
  opens(entry: Entry, tool: ToolManifest | undefined): boolean;
  closes(entry: Entry, tool: ToolManifest | undefined): boolean;
  /** Its part of the step, and its parent's. */
  parts(first: Entry): [own?: string, parent?: string];
  attributes?(first: Entry, last: Entry): Attributes;
}

const is =
  (...types: string[]) =>
  (entry: Entry): boolean =>
    types.includes(entry.type);
const CHECKED = ['step.verified', 'step.unverified'];
const UNDONE = ['step.compensated', 'step.compensation_failed'];
const STOPPED = ['read', 'denied', 'shadowed', 'drafted', 'rejected', 'edited', 'expired', 'failed'].map(
  (status) => `step.${status}`,
);
const ERRORS = ['step.failed', 'step.unverified', 'step.compensation_failed', 'attempt.unknown', 'attempt.put_off'];

function awaitsCheck({ type, data }: Entry, tool: ToolManifest | undefined): boolean {
  return type === 'step.executed' && data.state === 'verify' && data.code === undefined && tool?.hasVerify === true;
}

const KINDS: Kind[] = [
  {
    name: 'execute_tool',
    opens: is('step.proposed'),
    closes: (entry, tool) => is(...STOPPED, ...CHECKED, 'step.executed')(entry) && !awaitsCheck(entry, tool),
    parts: () => [],
    attributes: ({ data }) => ({ 'gen_ai.operation.name': 'execute_tool', 'palier.tool.effect': data.effect }),
  },
  {
    name: 'policy',
    opens: is('step.judged'),
    closes: is('step.judged'),
    parts: ({ seq }) => [`policy ${seq}`],
    attributes: ({ data }) => ({
      'palier.status': data.course,
      'palier.policy.decision': data.decision,
      'palier.policy.rules': data.rules,
      'palier.tier': data.tier,
    }),
  },
  {
    name: 'approval',
    opens: is('approval.requested'),
    closes: (entry) =>
      is('approval.rejected', 'approval.edited', 'approval.expired', 'approval.withdrawn', 'step.confirmed')(entry),
    parts: ({ seq }) => [`approval ${seq}`],
    attributes: ({ data }, { type }) => ({
      'palier.approval.id': data.approvalId,
      ...(type === 'step.confirmed' && { 'palier.status': 'approved' }),
    }),
  },
  {
    name: 'attempt',
    opens: is('attempt.claimed'),
    closes: is('step.executed', 'step.failed', 'attempt.unknown', 'attempt.put_off', ...UNDONE),
    parts: ({ data: { state, attempt } }) => [
      attemptPart(state === 'undo', attempt),
      state === 'undo' ? 'undo' : undefined,
    ],
    attributes: ({ data }) => ({ 'palier.attempt': data.attempt }),
  },
  { name: 'verify', opens: awaitsCheck, closes: is(...CHECKED), parts: () => ['verify'] },
  { name: 'undo', opens: is('undo.started'), closes: is(...UNDONE), parts: () => ['undo'] },
];

const statusIn = ({ type }: Position): string => type.slice(type.indexOf('.') + 1);

function stepSpan(task: TaskRow, kind: Kind, tool: ToolManifest | undefined, [first, last]: [Entry, Entry]): EndedSpan {
  const step = Number(first.data.step);
  const [part, parentPart] = kind.parts(first);
  const parent: SpanKey = part === undefined ? {} : { step, part: parentPart };
  const name = tool?.name ?? '(unknown)';
  return {
    name: `${kind.name} ${name}`,
    ...{ own: String(spanOf(task, { step, part })), parent: String(spanOf(task, parent)), from: first.at, to: last.at },
    error: ERRORS.includes(last.type) ? String(last.data.code ?? statusIn(last)) : undefined,
    attributes: {
      'gen_ai.tool.name': name,
      'gen_ai.tool.call.id': first.data.operationId,
      'palier.task.id': task.id,
      'palier.step': step,
      'palier.status': statusIn(last),
      'palier.code': last.data.code,
      ...kind.attributes?.(first, last),
    },
  };
}

/** `entries` begin with a step's proposal. Gives each span with the entry that ends it. */
function* stepSpans(task: TaskRow, rights: Rights, entries: readonly Entry[]): Generator<[seq: number, EndedSpan]> {
  const tools = new Map<unknown, ToolManifest | undefined>();
  const open = new Map<string, Entry>();
  for (const entry of entries) {
    const { step, fingerprint, tool: name } = entry.data;
    if (entry.type === 'step.proposed')
      tools.set(step, rights.findTool({ fingerprint: String(fingerprint), tool: String(name) }));
    if (!tools.has(step)) continue;
    const tool = tools.get(step);
    for (const kind of KINDS) {
      const key = `${kind.name} ${step}`;
      if (kind.opens(entry, tool)) open.set(key, entry);
      const first = open.get(key);
      if (!first || !kind.closes(entry, tool)) continue;
      open.delete(key);
      yield [entry.seq, stepSpan(task, kind, tool, [first, entry])];
    }
  }
}

function taskSpan(task: TaskRow, end: Position): EndedSpan {
  return {
    name: `invoke_agent ${task.identity}`,
    ...{ own: String(spanOf(task, {})), parent: String(task.traceparent), from: task.createdAt, to: end.at },
    error: end.type === 'task.failed' ? String(task.errorCode) : undefined,
    attributes: {
      'gen_ai.operation.name': 'invoke_agent',
      'gen_ai.agent.id': agentName(task),
      'gen_ai.agent.name': task.identity,
      'gen_ai.agent.version': task.version,
      'gen_ai.conversation.id': task.id,
      'palier.task.id': task.id,
      'palier.use_case': task.useCase,
      'palier.status': statusIn(end),
      'palier.code': task.errorCode ?? undefined,
    },
  };
}

/** Some of a chain's entries, with those before them back to the proposal of the oldest step that they are about. */
async function withTheirPast({ store: { db } }: Ledger, taskId: string, fresh: readonly Entry[]): Promise<Entry[]> {
  const steps = fresh.flatMap(({ data }) => (typeof data.step === 'number' ? data.step : []));
  if (steps.length === 0) return [];
  const chain = db
    .selectFrom('journal')
    .where('chain', '=', chainOf(taskId))
    .where('seq', '<=', Math.max(...fresh.map(({ seq }) => seq)));
  const proposal = chain
    .select('seq')
    .where(sql`type || ''`, '=', 'step.proposed')
    .where('data', 'like', `{"step":${Math.min(...steps)},%`)
    .orderBy('seq', 'desc')
    .limit(1);
  const rows = await chain
    .select(['taskId', 'seq', 'type', 'at', 'data'])
    .where('seq', '>=', proposal)
    .orderBy('seq')
    .execute();
  return rows.map(parsed);
}

function parsed(row: Position & { data: string }): Entry {
  return { ...row, data: fieldsOf(row.data) ?? {} };
}

/** The spans that end with one of these entries. */
export async function spansEndedBy(
  ledger: Ledger,
  rows: readonly (Position & { data: string })[],
): Promise<EndedSpan[]> {
  const { db } = ledger.store;
  const ids = [...new Set(rows.map(({ taskId }) => taskId ?? ''))];
  const traced = db
    .selectFrom('tasks')
    .selectAll()
    .where('id', 'in', ['', ...ids])
    .where('traceparent', 'is not', null);
  const rights = await ledger.rights.read(db);
  const spans: EndedSpan[] = [];
  for (const task of await traced.execute()) {
    const fresh = rows.filter(({ taskId }) => taskId === task.id).map(parsed);
    for (const [end, span] of stepSpans(task, rights, await withTheirPast(ledger, task.id, fresh)))
      if (fresh.some(({ seq }) => seq === end)) spans.push(span);
    spans.push(...fresh.filter(is(...END_ENTRIES)).map((end) => taskSpan(task, end)));
  }
  return spans;
}
