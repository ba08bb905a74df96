import { sql } from 'kysely';
import type { Checkpoint, JournalReport } from '../../domain/views.ts';
import type { JournalRow, Tables } from '../../store/tables.ts';
import type { Ledger } from '../ledger.ts';
import { chainOf, hashOf } from './append.ts';
import { checkpointProblem } from './checkpoint.ts';
import { entriesUpTo, finalPosition, inBatches } from './scan.ts';

const MAX_PROBLEMS = 100;

type Head = Pick<JournalRow, 'seq' | 'hash'>;

function entryProblem(ledger: Ledger, entry: JournalRow, before: Head): string | undefined {
  if (hashOf(ledger.keyring, entry) !== entry.hash) return 'The entry was edited.';
  if (entry.seq <= before.seq) return 'The entry is out of order.';
  if (entry.seq > before.seq + 1) return `Entry ${before.seq + 1} was removed or moved.`;
  return entry.previous === before.hash ? undefined : 'The entry does not follow from the one before it.';
}

/** Chains whose recorded end is not the journal's last entry of that chain. One statement sees both at one moment. */
async function* cutChains({ store }: Ledger): AsyncGenerator<Tables['chains']> {
  const ends = inBatches<Tables['chains'] & { last: string | null }>((after, limit) =>
    store.db
      .selectFrom('chains')
      .selectAll()
      .select((from) =>
        from
          .selectFrom('journal')
          .select('journal.hash')
          .whereRef('journal.chain', '=', 'chains.name')
          .orderBy('journal.seq', 'desc')
          .limit(1)
          .as('last'),
      )
      .where('name', '>', after?.name ?? '')
      .orderBy('name')
      .limit(limit)
      .execute(),
  );
  for await (const end of ends) if (end.last !== end.hash) yield end;
}

function tasksWithoutChain({ store }: Ledger): Promise<{ id: string }[]> {
  return store.db
    .selectFrom('tasks')
    .leftJoin('chains', (join) => join.on('chains.name', '=', sql<string>`${sql.lit(chainOf(''))} || tasks.id`))
    .select('tasks.id')
    .where('chains.name', 'is', null)
    .limit(MAX_PROBLEMS)
    .execute();
}

/** Finds edited, removed and reordered entries. Only a checkpoint shows an end that was cut off with all its traces. */
export async function verifyJournal(ledger: Ledger, checkpoint?: Checkpoint): Promise<JournalReport> {
  const problems: JournalReport['problems'] = [];
  const report = (problem: string | undefined, where: { chain?: string; seq?: number } = {}): void => {
    if (problem && problems.length < MAX_PROBLEMS) problems.push({ ...where, problem });
  };

  const heads = new Map<string, Head>();
  let entries = 0;
  for await (const entry of entriesUpTo(ledger, await finalPosition(ledger))) {
    const { chain, seq, hash } = entry;
    report(entryProblem(ledger, entry, heads.get(chain) ?? { seq: 0, hash: '' }), { chain, seq });
    heads.set(chain, { seq, hash });
    entries += 1;
  }
  for await (const { name, seq } of cutChains(ledger)) report("The chain's end was removed.", { chain: name, seq });
  for (const { id } of await tasksWithoutChain(ledger)) report("The task's chain was removed.", { chain: chainOf(id) });
  if (checkpoint) report(await checkpointProblem(ledger, checkpoint));

  return { ok: problems.length === 0, entries, chains: heads.size, problems };
}
