import type { Certification } from '../../domain/agents.ts';
import type { AgentManifest } from '../../domain/manifest.ts';
import { agentName } from '../../domain/words.ts';
import type { Ledger } from '../ledger.ts';
import { iso } from '../viewer.ts';
import { certificationsOf, declaredCases, resultsIn } from './certification.ts';

/** The latest run of the cases that a version declares now. */
export async function showCertification(ledger: Ledger, manifest: AgentManifest): Promise<Certification> {
  const agent = agentName(manifest);
  const declared = await declaredCases(ledger.store.db, manifest);
  if (!declared) return { agent, status: 'undeclared', cases: [] };
  const { file } = declared;
  const run = await certificationsOf(ledger.store.db, declared).executeTakeFirst();
  if (!run) return { agent, status: 'not_run', file, cases: [] };
  const { status, requestedBy } = run;
  return { agent, status, file, requestedBy, startedAt: iso(run.startedAt), cases: resultsIn(ledger, run) };
}
