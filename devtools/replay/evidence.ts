import { createHash } from 'node:crypto';
import type { CategoryEvidence, RecordEvidence } from '../../domain/evidence.ts';
import { LIMITS } from '../../domain/limits.ts';
import type { Api } from '../../domain/routes.ts';
import type { Catalogue } from './catalogue.ts';
import { ExpectedWrites } from './ground-truth.ts';
import type { Run } from './runs.ts';

type Sample = RecordEvidence['samples'][number];

export interface EvidenceReport {
  /** The version that it counts for. */
  agent: string;
  /** False where no server was given, so that it is only in the replay's own store. */
  isOnServer: boolean;
  added: number;
  /** Counted by an earlier replay, or twice in these files. */
  known: number;
  /** Writes that had failed in the recording. They changed nothing, and are left out. */
  refused: number;
  /** Tools that the logs call and the version does not have as writes. */
  unknownTools: string[];
  categories: CategoryEvidence[];
}

/** Keyed on what the run holds, so that it counts once under any file name and in any order. */
function keyOf({ taskId, trial, calls }: Run): string {
  const content = JSON.stringify([taskId, trial, calls.map(({ tool, args, result }) => [tool, args, result])]);
  return createHash('sha256').update(content).digest('hex');
}

/** The verdicts are on the recording, whatever this replay's policy and approver make of its calls. */
function samplesOf(run: Run, catalogue: Catalogue): Sample[] {
  const truth = run.groundTruth ?? [];
  const [all, left] = [new ExpectedWrites(truth), new ExpectedWrites(truth)];
  const key = keyOf(run);
  return run.calls.flatMap((call, at): Sample[] => {
    if (!catalogue.isWrite(call.tool) || call.isError) return [];
    const sample = { key: `${key} ${at}`, tool: call.tool };
    if (left.includes(call)) {
      left.useUp(call);
      return [{ ...sample, verdict: 'correct' }];
    }
    const mismatch = truth.some(({ tool }) => tool === call.tool) ? 'wrong_input' : 'unexpected_call';
    return [{ ...sample, verdict: 'wrong', errorKind: all.includes(call) ? 'repeated_call' : mismatch }];
  });
}

/** Compares each recorded write with ground truth, and counts it for an agent version. */
export async function recordEvidence(
  api: Api,
  target: { agent: string; useCase: string | undefined },
  runs: AsyncIterable<Run>,
  catalogue: Catalogue,
): Promise<Omit<EvidenceReport, 'isOnServer'>> {
  const counts = { added: 0, known: 0, refused: 0 };
  const unknownTools = new Set<string>();
  const samples: Sample[] = [];
  const send = async (): Promise<void> => {
    const recorded = await api.evidence.record({ ...target, samples: samples.splice(0, LIMITS.pageSize) });
    counts.added += recorded.added;
    counts.known += recorded.known;
    for (const tool of recorded.unknownTools) unknownTools.add(tool);
  };
  for await (const run of runs) {
    for (const sample of samplesOf(run, catalogue)) samples.push(sample);
    counts.refused += run.calls.filter((call) => call.isError && catalogue.isWrite(call.tool)).length;
    while (samples.length >= LIMITS.pageSize) await send();
  }
  await send();
  const { agent, categories } = await api.agents.evidence(target.agent, { useCase: target.useCase });
  return { agent, ...counts, unknownTools: [...unknownTools].sort(), categories };
}
