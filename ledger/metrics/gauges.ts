import { WAIT_KINDS } from '../../domain/waits.ts';
import { hasEnded, type OperationStatus, TaskStatus } from '../../domain/words.ts';
import { listCaps } from '../caps/caps.ts';
import type { Ledger } from '../ledger.ts';
import { PALIER } from '../ledger.ts';
import type { Sample } from './samples.ts';
import { APPROVAL_OUTCOMES } from './samples.ts';

const UNSETTLED: OperationStatus[] = ['proposed', 'ready', 'sending', 'unknown'];
const OPEN = TaskStatus.options.filter((status) => !hasEnded(status));

const secondsSince = ({ now }: Ledger, at: number | null | undefined): number =>
  Math.max(0, now() - (at ?? Infinity)) / 1000;

async function waits(ledger: Ledger): Promise<Sample[]> {
  const rows = await ledger.store.db
    .selectFrom('waits')
    .innerJoin('tasks', 'tasks.id', 'waits.taskId')
    .select(['waits.kind', 'tasks.identity', 'tasks.version'])
    .select(({ fn }) => [fn.countAll<number>().as('count'), fn.min('waits.createdAt').as('oldest')])
    .where('waits.kind', 'in', WAIT_KINDS)
    .where('waits.status', '=', 'pending')
    .groupBy(['waits.kind', 'tasks.identity', 'tasks.version'])
    .execute();
  return rows.flatMap(({ kind, identity: agent, version, count, oldest }): Sample[] => [
    ['waits_open', { agent, version, kind }, count],
    ['wait_oldest_seconds', { agent, version, kind }, secondsSince(ledger, oldest)],
  ]);
}

async function byStatus({ store }: Ledger, table: 'tasks' | 'operations', statuses: string[]): Promise<Sample[]> {
  const rows = await store.db
    .selectFrom(table)
    .select(({ fn }) => ['status', fn.countAll<number>().as('count')])
    .where('status', 'in', statuses as never)
    .groupBy('status')
    .execute();
  return statuses.map((status) => [`${table}_open`, { status }, rows.find((row) => row.status === status)?.count ?? 0]);
}

async function attention(ledger: Ledger): Promise<Sample[]> {
  const { db } = ledger.store;
  const count = db.fn.countAll<number>().as('count');
  const alerts = await db
    .selectFrom('alerts')
    .select(['kind', count])
    .where('acknowledgedBy', 'is', null)
    .groupBy('kind')
    .execute();
  const unsent = await db
    .selectFrom('notifications')
    .select(['channel', 'status', count])
    .where('status', 'in', ['pending', 'failed'])
    .groupBy(['channel', 'status'])
    .execute();
  const owed = db.selectFrom('bells').select('createdAt').where('deliveredAt', 'is', null);
  const row = await owed.orderBy('createdAt').limit(1).executeTakeFirst();
  return [
    ...alerts.map(({ kind, count }): Sample => ['alerts_open', { kind }, count]),
    ...unsent.map(({ channel, status, count }): Sample => ['notifications', { channel, status }, count]),
    ['signal_oldest_seconds', {}, secondsSince(ledger, row?.createdAt)],
  ];
}

async function caps(ledger: Ledger): Promise<Sample[]> {
  const { items } = await listCaps(ledger, { subject: PALIER.subject, identities: undefined }, undefined);
  const rights = await ledger.rights.read(ledger.store.db);
  return items.flatMap(({ id: cap, identity: agent, tool, ...use }) => {
    const measure = (unit: string, used: number, limit: number | undefined): Sample[] =>
      limit === undefined
        ? []
        : [
            ['cap_used', { agent, cap, tool, unit }, used],
            ['cap_limit', { agent, cap, tool, unit }, limit],
          ];
    const denials: Sample = ['cap_denials_total', { agent, version: rights.find(agent)?.version ?? '', cap }, 0];
    return [denials, ...measure('calls', use.usedCalls, use.calls), ...measure('amount', use.usedAmount, use.amount)];
  });
}

async function agents(ledger: Ledger): Promise<Sample[]> {
  const { db } = ledger.store;
  const rights = await ledger.rights.read(db);
  const seen = await db.selectFrom('agents').select(['fingerprint', 'seenAt']).where('isCurrent', '=', 1).execute();
  const seenAt = new Map(seen.map((row) => [row.fingerprint, row.seenAt]));
  return rights.agents
    .filter(({ isActive }) => isActive)
    .flatMap((version): Sample[] => {
      const agent = { agent: version.identity, version: version.version };
      const categories = new Set(
        version.tools.filter(({ effect }) => effect !== 'read').map(({ category }) => category),
      );
      const zeros = (category: string): Sample[] =>
        ['requested', ...APPROVAL_OUTCOMES].map((status) => ['approvals_total', { ...agent, category, status }, 0]);
      return [
        ['worker_silence_seconds', agent, secondsSince(ledger, seenAt.get(version.fingerprint))],
        ['agent_suspended', agent, Number(rights.suspensionOf(version) !== undefined)],
        ['unknown_outcomes_total', agent, 0],
        ...[...categories].flatMap(zeros),
      ];
    });
}

async function health({ store: { db, clock } }: Ledger): Promise<Sample[]> {
  const sweep = await db.selectFrom('leases').select('finishedAt').where('name', '=', 'sweep').executeTakeFirst();
  const first = await db.selectFrom('agents').select('registeredAt').orderBy('position').limit(1).executeTakeFirst();
  const down = await db
    .selectFrom('toolOutages')
    .select(['identity', 'tool'])
    .where('downSince', 'is not', null)
    .execute();
  const sweptAt = sweep?.finishedAt ?? first?.registeredAt ?? Infinity;
  return [
    ['sweep_age_seconds', {}, Math.max(0, clock.now() - sweptAt) / 1000],
    ['clock_skew_seconds', {}, -clock.offsetMs / 1000 || 0],
    ...down.map(({ identity: agent, tool }): Sample => ['tool_down', { agent, tool }, 1]),
  ];
}

/**
 * What is so now. Each query reads only what is open, by an index. It also gives a zero for each counter of a rare
 * event, since Prometheus sees no increase in a series that begins at one.
 */
export async function readGauges(ledger: Ledger): Promise<Sample[]> {
  return [
    await waits(ledger),
    await byStatus(ledger, 'tasks', OPEN),
    await byStatus(ledger, 'operations', UNSETTLED),
    await attention(ledger),
    await caps(ledger),
    await agents(ledger),
    await health(ledger),
  ].flat();
}
