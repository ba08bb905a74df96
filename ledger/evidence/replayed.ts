import { PalierError } from '../../domain/errors.ts';
import type { RecordEvidence } from '../../domain/evidence.ts';
import { agentName } from '../../domain/words.ts';
import type { RightsChange } from '../rights/transaction.ts';
import type { EvidenceRow } from '../store/tables/autonomy.ts';
import { useCaseOf } from '../tasks/create.ts';

/** Counts writes of a log that were compared with ground truth. One that has been counted before changes only to an error. */
export async function recordReplayed(
  { ledger, tx, rights, actor, now, note }: RightsChange,
  request: RecordEvidence,
): Promise<{ added: number; known: number; unknownTools: string[] }> {
  if (!request.agent.includes('@'))
    throw new PalierError(
      'invalid_request',
      `agent: name the version that made these calls: ${request.agent}@VERSION.`,
    );
  const agent = rights.require(request.agent);
  const { fingerprint, environment } = agent;
  const useCase = useCaseOf(agent, request.useCase);
  const categories = new Map(
    agent.tools.flatMap((tool) => (tool.effect === 'read' ? [] : [[tool.name, tool.category]])),
  );

  const shared = {
    fingerprint,
    environment,
    useCase,
    source: 'replay',
    taskId: null,
    recordedBy: actor.subject,
    at: now,
  } as const;
  const rows = request.samples.flatMap(({ key, tool, verdict, errorKind = 'unspecified' }): EvidenceRow[] => {
    const category = categories.get(tool);
    if (category === undefined) return [];
    const id = `replay_${ledger.keyring.digest('evidence', key).slice(0, 32)}`;
    const finding =
      verdict === 'correct' ? ({ errorKind: null, isWeighed: 1 } as const) : ({ errorKind, isWeighed: 0 } as const);
    return [{ ...shared, id, category, verdict, ...finding }];
  });
  const insert = tx
    .insertInto('evidence')
    .values([...new Map(rows.map((row) => [row.id, row])).values()])
    .onConflict((conflict) =>
      conflict
        .columns(['id', 'fingerprint', 'useCase'])
        .doUpdateSet(({ ref }) => ({ verdict: 'wrong', errorKind: ref('excluded.errorKind'), at: now, isWeighed: 0 }))
        .where('evidence.verdict', '=', 'correct')
        .where('excluded.verdict', '=', 'wrong'),
    );
  const added = rows.length > 0 ? await insert.returning('errorKind').execute() : [];
  if (added.length > 0) {
    const errors = added.filter(({ errorKind }) => errorKind !== null).length;
    note('evidence.replayed', { agent: agentName(agent), fingerprint, useCase, samples: added.length, errors });
  }
  const unknownTools = [...new Set(request.samples.map(({ tool }) => tool))].filter((tool) => !categories.has(tool));
  return { added: added.length, known: rows.length - added.length, unknownTools };
}
