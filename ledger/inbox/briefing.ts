import { questionFor } from '../../domain/abstention.ts';
import type { Briefing } from '../../domain/inbox.ts';
import { showApproval } from '../approvals/views.ts';
import type { Ledger } from '../ledger.ts';
import { showOperation } from '../operations/views.ts';
import type { Rights } from '../rights/rights.ts';
import type { StepRow } from '../store/tables.ts';
import { stepOf } from '../tasks/views.ts';
import { loadViewer } from '../viewer.ts';
import { findInboxRow, presentInbox, type Reader } from './views.ts';

const MAX_SOURCES = 20;

async function readsBefore({ store }: Ledger, taskId: string, step: StepRow | undefined) {
  const reads = store.db
    .selectFrom('steps')
    .where('taskId', '=', taskId)
    .where('status', '=', 'read')
    .$if(step !== undefined, (query) => query.where('seq', '<', step?.seq ?? 0));
  const { count } = await reads.select(({ fn }) => fn.countAll<number>().as('count')).executeTakeFirstOrThrow();
  return { count, latest: (await reads.selectAll().orderBy('seq', 'desc').limit(MAX_SOURCES).execute()).reverse() };
}

function rulesNamed(rights: Rights, ids: readonly string[]): Briefing['rules'] {
  const rules = rights.policy?.compiled.rules.filter(({ id }) => ids.includes(id)) ?? [];
  return rules.map(({ id, decision, when, reason }) => ({ id, decision, when: when?.ast.input, reason }));
}

/** One item of the inbox, open or closed, with all that a person needs in order to decide on it. */
export async function showBriefing(ledger: Ledger, reader: Reader, id: string): Promise<Briefing> {
  const row = await findInboxRow(ledger, reader, id);
  const [presented] = await presentInbox(ledger, [row]);
  const { item, step } = presented as NonNullable<typeof presented>;
  const approval = row.kind === 'approval' ? await showApproval(ledger, reader, id) : undefined;
  const reads = await readsBefore(ledger, row.taskId, step);
  const rights = await ledger.rights.read(ledger.store.db);
  const viewer = await loadViewer(
    ledger,
    [row.taskId],
    [step, ...reads.latest].flatMap((each) => [each?.inputRef, each?.outputRef, each?.previewRef, each?.errorRef]),
  );
  const tool = step?.effect ? rights.tool(step) : undefined;

  return {
    ...item,
    // A step can be judged again after its approval has closed. The approval keeps what it asked.
    ...(approval && { status: approval.status, resource: approval.resource, amount: approval.amount }),
    question: questionFor(row.reason),
    approval,
    operation:
      row.kind === 'unknown_outcome' ? await showOperation(ledger, reader, String(row.operationId)) : undefined,
    step: step && stepOf(step, rights, viewer),
    declaration: tool && { description: tool.description, category: tool.category, inputSchema: tool.inputSchema },
    rules: rulesNamed(rights, approval?.rules ?? []),
    sources: reads.latest.map((read) => stepOf(read, rights, viewer)),
    sourceCount: reads.count,
  };
}
