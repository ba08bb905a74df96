import { StepStatus, splitAgentName } from '../../domain/words.ts';
import { END_ENTRIES } from '../journal/journal.ts';
import type { Rights } from '../rights/rights.ts';
import type { Db } from '../store/engine.ts';
import type { JournalRow } from '../store/tables.ts';

interface Family {
  type: 'counter' | 'gauge' | 'histogram';
  help: string;
  /** A histogram's upper bounds. Changing them needs a new name, since the counts are stored. */
  buckets?: readonly number[];
}

const counter = (help: string): Family => ({ type: 'counter', help });
const gauge = (help: string): Family => ({ type: 'gauge', help });
const histogram = (help: string, buckets: number[]): Family => ({ type: 'histogram', help, buckets });

/** Every metric, less the prefix `palier_`. Labels hold only Palier's words and names from a config or the policy. */
// biome-ignore format: one metric a line reads as the table that it is
export const FAMILIES = {
  decisions_total: counter('Rulings of the gateway on calls, by what each led to.'),
  approvals_total: counter('Approvals that were requested, and how they closed.'),
  approval_wait_seconds: histogram('From the request for an approval to its close.', [10, 60, 300, 900, 3600, 14_400, 86_400]),
  operations_total: counter('Writes that reached a status.'),
  unknown_outcomes_total: counter('Attempts that left their outcome unknown.'),
  wake_delay_seconds: histogram('From the end of a prerequisite to the wake-up, or from the last vote to the claim.', [0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60]),
  cap_denials_total: counter('Calls that a cap denied.'),
  tasks_total: counter('Tasks that were started, and how they ended.'),
  alerts_total: counter('Alerts raised.'),
  waits_open: gauge('Approvals, questions and whatever else waits for a person.'),
  wait_oldest_seconds: gauge('The age of the oldest of them.'),
  operations_open: gauge('Writes and undos that have not settled.'),
  tasks_open: gauge('Tasks that have not ended.'),
  alerts_open: gauge('Alerts that nobody has acknowledged.'),
  cap_used: gauge("How much of a cap is used in its current window. For a cap per resource, the busiest resource's use."),
  cap_limit: gauge('What a cap allows.'),
  notifications: gauge('Notifications that are being sent, or that have failed.'),
  signal_oldest_seconds: gauge('The age of the oldest start or signal that Temporal has not been given.'),
  worker_silence_seconds: gauge("The time since a worker of an agent's active version was known to be alive."),
  sweep_age_seconds: gauge('The time since a sweep last ended.'),
  clock_skew_seconds: gauge("How far this server's clock is ahead of the store's."),
  tool_down: gauge("1 for each of an agent's tools whose calls are held back because it keeps failing."),
  agent_suspended: gauge("1 while an agent's active version is suspended."),
  metrics_backlog_entries: gauge('Journal entries that the counters do not include yet.'),
} satisfies Record<string, Family>;

export type FamilyName = keyof typeof FAMILIES;
export type Labels = Record<string, string>;

/** One value of a metric. For a counter it is an increase, and for a histogram an observation. */
export type Sample = [name: FamilyName, labels: Labels, value: number];

export const APPROVAL_OUTCOMES = ['approved', 'rejected', 'edited', 'expired', 'withdrawn'];
const COURSES: Labels = { deny: 'denied', suspend: 'suspended', shadow: 'shadowed', keep: 'drafted', ask: 'approval' };
const TASK_EVENTS = ['task.started', ...END_ENTRIES];
const STEP_EVENTS = StepStatus.options.map((status) => `step.${status}`);

type Row = Pick<JournalRow, 'at' | 'type' | 'taskId' | 'data'>;
type Entry = Omit<Row, 'data'> & { data: Record<string, string | number | undefined> };

function outcomeOf({ type, data }: Entry): string | undefined {
  if (type === 'approval.voted') return Number(data.votes) >= Number(data.needed) ? 'approved' : undefined;
  return APPROVAL_OUTCOMES.find((outcome) => type === `approval.${outcome}`);
}

const isFirstClaim = ({ type, data }: Entry): boolean =>
  type === 'attempt.claimed' && data.approvalId !== undefined && !data.isResend;

/** What the entries do not say themselves, in three queries for the whole batch. */
async function lookUp(db: Db, entries: readonly Entry[]) {
  // An empty list is not SQL, and no ID is empty.
  const idsOf = (pick: (entry: Entry) => unknown): string[] => [
    '',
    ...new Set(entries.map(pick).filter(Boolean).map(String)),
  ];
  const counted = idsOf((entry) => TASK_EVENTS.includes(entry.type) && entry.taskId);
  const closed = idsOf((entry) => outcomeOf(entry) && entry.data.approvalId);
  const woken = idsOf((entry) => (entry.type === 'task.woken' || isFirstClaim(entry)) && entry.taskId);
  const tasks = await db.selectFrom('tasks').select(['id', 'identity', 'version']).where('id', 'in', counted).execute();
  const waits = await db.selectFrom('waits').select(['id', 'createdAt']).where('id', 'in', closed).execute();
  const outbox = await db
    .selectFrom('bells')
    .select(['taskId', 'signal', 'ref', 'createdAt'])
    .where('taskId', 'in', woken)
    .where('signal', 'in', ['wake', 'approval'])
    .execute();
  const wakes = outbox.filter(({ signal }) => signal === 'wake').sort((a, b) => a.createdAt - b.createdAt);
  return {
    agents: new Map(tasks.map(({ id, ...agent }) => [id, agent])),
    askedAt: new Map(waits.map(({ id, createdAt }) => [id, createdAt])),
    approvedAt: new Map(outbox.map(({ ref, createdAt }) => [ref, createdAt])),
    rungAt: ({ taskId, at }: Entry) => wakes.findLast((row) => row.taskId === taskId && row.createdAt <= at)?.createdAt,
  };
}
type Known = Awaited<ReturnType<typeof lookUp>>;

/** An agent can call a tool by any name, so only a registered one becomes a label. */
function namesIn({ data }: Entry, rights: Rights): Record<'agent' | 'version' | 'tool' | 'category', string> {
  const { identity: agent, version = '' } = splitAgentName(String(data.agent));
  const tool = rights.find(String(data.agent))?.tools.find(({ name }) => name === data.tool);
  return { agent, version, tool: tool?.name ?? '(unknown)', category: tool?.category ?? '(unknown)' };
}

function* samplesIn(entry: Entry, known: Known, rights: Rights): Generator<Sample> {
  const { type, at, data } = entry;
  const status = type.slice(type.indexOf('.') + 1);
  const since = (name: Sample[0], labels: Labels, from: number | undefined): Sample[] =>
    from === undefined ? [] : [[name, labels, Math.max(0, at - from) / 1000]];

  if (type === 'alert.raised') yield ['alerts_total', { kind: String(data.kind) }, 1];
  if (type === 'task.woken') yield* since('wake_delay_seconds', { cause: 'prerequisite' }, known.rungAt(entry));
  // A task may have changed hands since its start.
  const owner =
    TASK_EVENTS.includes(type) &&
    (data.agent ? splitAgentName(String(data.agent)) : known.agents.get(String(entry.taskId)));
  if (owner) yield ['tasks_total', { agent: owner.identity, version: String(owner.version), status }, 1];
  if (data.step === undefined || data.agent === undefined) return;

  const { agent, version, tool, category } = namesIn(entry, rights);
  const outcome = outcomeOf(entry);
  const approvalId = String(data.approvalId);
  if (type === 'step.judged')
    yield ['decisions_total', { agent, version, tool, decision: COURSES[String(data.course)] ?? 'allowed' }, 1];
  if (type === 'attempt.unknown') yield ['unknown_outcomes_total', { agent, version }, 1];
  if (data.code === 'cap_exceeded' && type === 'step.denied')
    yield ['cap_denials_total', { agent, version, cap: String(data.rule) }, 1];
  if (data.operationId && STEP_EVENTS.includes(type)) yield ['operations_total', { agent, version, tool, status }, 1];
  if (outcome || type === 'approval.requested')
    yield ['approvals_total', { agent, version, category, status: outcome ?? status }, 1];
  // One that is withdrawn may have been approved before, and nobody waited for it any longer.
  if (outcome && outcome !== 'withdrawn')
    yield* since('approval_wait_seconds', { status: outcome }, known.askedAt.get(approvalId));
  if (isFirstClaim(entry)) yield* since('wake_delay_seconds', { cause: 'approval' }, known.approvedAt.get(approvalId));
}

/** What a batch of journal entries adds to the counters and histograms. */
export async function samplesOf(db: Db, rights: Rights, rows: readonly Row[]): Promise<Sample[]> {
  if (rows.length === 0) return [];
  const entries = rows.map((row): Entry => ({ ...row, data: JSON.parse(row.data) }));
  const known = await lookUp(db, entries);
  return entries.flatMap((entry) => [...samplesIn(entry, known, rights)]);
}
