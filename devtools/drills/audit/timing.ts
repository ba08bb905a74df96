import type { JournalEntry } from '../../../domain/journal.ts';
import type { Evidence, Injection, PalierRecord } from './evidence.ts';
import { groupBy, type Stories, timeOf } from './stories.ts';

export const KILL = 'worker killed';

/** The ways in which an unknown outcome is settled, in the order in which Palier tries them. */
export const ROWS = ['found by lookup', 'sent again, idempotent', 'sent again after settleMs', 'a person'] as const;
export type Row = (typeof ROWS)[number];

export interface Recovery {
  row: Row;
  /** From the kill to the recorded result. */
  ms: number;
  /** The part of that until another worker took the operation up. */
  takeoverMs: number;
}

const RESULTS = ['step.executed', 'step.failed', 'step.compensated', 'step.compensation_failed'];

function rowOf(story: readonly JournalEntry[], result: JournalEntry): Row {
  if (story.some(({ type, data }) => type === 'task.suspended' && data.reason === 'unknown_outcome')) return ROWS[3];
  if (story.some(({ type }) => type === 'attempt.did_not_happen')) return ROWS[2];
  return result.data.by === 'lookup' ? ROWS[0] : ROWS[1];
}

/** One for each write or undo that was under way in a worker when it was killed. */
export function recoveries({ injections }: Evidence, stories: Stories): Recovery[] {
  return injections
    .filter(({ fault }) => fault === KILL)
    .flatMap(({ at, hits }) =>
      hits.flatMap(({ operationId }): Recovery[] => {
        const since = operationId ? stories.ofOperation(operationId).filter((entry) => timeOf(entry) >= at) : [];
        const result = since.find(({ type }) => RESULTS.includes(type));
        const story = since.filter(({ seq }) => result && seq < result.seq);
        const takeover = story.find(({ type }) => type === 'attempt.unknown');
        if (!result || !takeover) return [];
        return [{ row: rowOf(story, result), ms: timeOf(result) - at, takeoverMs: timeOf(takeover) - at }];
      }),
    );
}

/** Attempts that were given up as `worker_lost` although no fault reached their worker while they ran. */
export function falseTimeouts(evidence: Evidence, { journal }: PalierRecord, stories: Stories): JournalEntry[] {
  const requests = groupBy(evidence.requests ?? [], ({ operationId, attempt }) => `${operationId} ${attempt}`);
  return journal
    .filter(({ type, data }) => type === 'attempt.unknown' && data.code === 'worker_lost')
    .filter((entry) => {
      const { operationId, attempt } = entry.data;
      const claim = stories.ofOperation(operationId, 'attempt.claimed').find(({ data }) => data.attempt === attempt);
      // An attempt that never reached its tool may have been on any worker.
      const pid = requests.get(`${operationId} ${attempt}`)?.[0]?.pid;
      const explains = ({ at, until = at, disturbs }: Injection): boolean => {
        if (!disturbs || at > timeOf(entry) || (claim && until < timeOf(claim))) return false;
        if (disturbs === 'all') return true;
        return 'pid' in disturbs ? pid === undefined || pid === disturbs.pid : disturbs.taskId === entry.taskId;
      };
      return !evidence.injections.some(explains);
    });
}
