import { sql } from 'kysely';
import { agentName } from '../../domain/words.ts';
import { raiseAgentAlert } from '../alerts/alerts.ts';
import type { StepRow } from '../store/tables.ts';
import type { TaskChange } from '../tasks/change.ts';

export const HOUR_MS = 3_600_000;

/** Raises one alert an hour at most for a version that keeps being denied, in one task or in many. */
export async function watchDenials(change: TaskChange, step: StepRow): Promise<void> {
  const { tx, now, rights } = change;
  const limit = rights.policy?.compiled.alerts.denials;
  if (limit === undefined) return;
  const others = await tx
    .selectFrom('steps')
    .select('id')
    // A literal, as SQLite matches no parameter to a partial index.
    .where('status', '=', sql.lit('denied'))
    .where('fingerprint', '=', step.fingerprint)
    .where('createdAt', '>', now - HOUR_MS)
    .where('id', '!=', step.id)
    .limit(limit)
    .execute();
  if (others.length + 1 < limit) return;
  const agent = rights.agent(step.fingerprint);
  await raiseAgentAlert(
    change,
    { identity: agent.identity, version: agent.version, taskId: step.taskId },
    {
      kind: 'repeated_denials',
      occasion: `${step.fingerprint} ${Math.floor(now / HOUR_MS)}`,
      message: `${agentName(agent)} has been denied ${limit} calls or more within an hour, the latest as ${step.errorCode}.`,
    },
  );
}
