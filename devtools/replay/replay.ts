import type { Logger } from '../../config/log.ts';
import { PalierError } from '../../domain/errors.ts';
import type { Finding } from '../../domain/policy.ts';
import type { Api } from '../../domain/routes.ts';
import type { Tier } from '../../domain/words.ts';
import { Audit, type AuditReport } from './audit.ts';
import { Cast, OWNER } from './cast.ts';
import { type Catalogue, loadCatalogue } from './catalogue.ts';
import { type Approver, drive, everyItem } from './drive.ts';
import { type EvidenceReport, recordEvidence } from './evidence.ts';
import { type Origins, OriginTally } from './origins.ts';
import { accountFor } from './outcomes.ts';
import { type Run, readRuns } from './runs.ts';
import { type Survey, surveyRuns } from './survey.ts';
import { ReplayCounter, type Totals } from './tally.ts';

const ALLOW_ALL = { file: 'allow-all.yaml', source: 'rules:\n  - { id: allow-all, decision: allow }\n' };

export interface ReplayProgress {
  runs: number;
  ofRuns: number;
  calls: number;
  ofCalls: number;
}

export interface ReplayOptions {
  files: readonly string[];
  /** Default: the tools are inferred from the runs. */
  toolsFile?: string | readonly string[] | undefined;
  /** Default: one that allows every call. */
  policy?: { file: string; source: string } | undefined;
  /** The identity, or `identity@version`, that the policy sees. */
  agent: string;
  tier: Tier;
  approve: Approver;
  /** How many tasks run at once. No more runs than that are in memory. */
  concurrency: number;
  /** A new folder in which to keep the store. */
  dataDir?: string | undefined;
  /** Counts the writes as evidence for `agent`: on this server, or with none in the replay's own store. */
  evidence?: { server: Api | undefined; useCase: string | undefined } | undefined;
  log: Logger;
  signal?: AbortSignal | undefined;
  onProgress?(progress: ReplayProgress): void;
  /** Called once every task has ended, while the store is still open. */
  onEnd?(api: Api): Promise<void>;
}

export interface Report extends Totals {
  files: readonly string[];
  toolsFile: string | null;
  policyFile: string | null;
  policyWarnings: Finding[];
  agent: string;
  tier: Tier;
  approve: Approver;
  runs: number;
  runsWithoutSteps: number;
  runsWithoutGroundTruth: number;
  filesWithoutCalls: string[];
  inexactInputs: Survey['inexactInputs'];
  /** The tools whose recorded names are not valid in Palier. */
  renamed: { recordedName: string; tool: string }[];
  /** Present if a tool has a sensitive argument. */
  origins?: Origins | undefined;
  audit: AuditReport;
  evidence?: EvidenceReport | undefined;
  wallMs: number;
}

function requireGroundTruth(
  { firstWithoutGroundTruth: first, runsWithoutGroundTruth: count, runs }: Survey,
  flag: string,
): void {
  if (first === undefined) return;
  throw new PalierError(
    'invalid_file',
    `${first}: The run has no ground_truth, which ${flag} needs (it is missing from ${count} of ${runs}). Give [] where no write is expected${flag.startsWith('--approve') ? ', or use --approve all' : ''}.`,
  );
}

async function grantTier(owner: Api, { agent, tier }: ReplayOptions, { offered }: Catalogue): Promise<void> {
  if (tier === 'shadow') return;
  const writes = [...offered.values()].filter(({ effect }) => effect !== 'read');
  for (const category of new Set(writes.map((tool) => tool.category)))
    await owner.grants.add({ agent, category, tier, override: 'A replay acts on no real system.', keepTier: true });
}

async function countEvidence(
  own: Api,
  options: ReplayOptions,
  catalogue: Catalogue,
): Promise<EvidenceReport | undefined> {
  if (!options.evidence) return undefined;
  const { server, useCase } = options.evidence;
  const target = server
    ? { agent: options.agent, useCase }
    : { agent: (await own.agents.evidence(options.agent)).agent, useCase: undefined };
  const report = await recordEvidence(server ?? own, target, readRuns(options.files), catalogue);
  if (server) return { ...report, isOnServer: true };
  // The replay's own grants say nothing of what the evidence is worth.
  for (const { id } of await everyItem((paging) => own.grants.list(paging))) await own.grants.revoke(id);
  return { ...report, isOnServer: false, categories: (await own.agents.evidence(target.agent)).categories };
}

/** Evidence rests on the recording alone, so it can be counted with no task run. */
export async function countOnly(
  server: Api,
  { files, toolsFile, agent, evidence }: Pick<ReplayOptions, 'files' | 'toolsFile' | 'agent' | 'evidence'>,
): Promise<EvidenceReport> {
  const survey = await surveyRuns(readRuns(files));
  requireGroundTruth(survey, '--record-evidence');
  const catalogue = await loadCatalogue(toolsFile, survey);
  const report = await recordEvidence(server, { agent, useCase: evidence?.useCase }, readRuns(files), catalogue);
  return { ...report, isOnServer: true };
}

/** The first failure stops every lane, and is thrown once they have all stopped. */
async function forEachRun(
  { files, concurrency }: ReplayOptions,
  work: (run: Run, position: number, failed: AbortSignal) => Promise<void>,
): Promise<void> {
  const runs = readRuns(files);
  const failure = new AbortController();
  let position = 0;
  const lane = async (): Promise<void> => {
    for await (const run of runs) await work(run, ++position, failure.signal);
  };
  await Promise.all(Array.from({ length: concurrency }, () => lane().catch((error) => failure.abort(error))));
  failure.signal.throwIfAborted();
}

/** Runs every recorded run as a real task, on a Temporal server and a store of its own, and audits what ran. */
export async function replay(options: ReplayOptions): Promise<Report> {
  const startedAt = performance.now();
  const { files, agent, tier, approve, dataDir, log } = options;
  const survey = await surveyRuns(readRuns(files), options.signal);
  if (approve === 'ground-truth') requireGroundTruth(survey, '--approve ground-truth');
  if (options.evidence) requireGroundTruth(survey, '--record-evidence');
  // An unknown version or a missing right shows now, and not after the whole replay.
  await options.evidence?.server?.evidence.record({ agent, useCase: options.evidence.useCase, samples: [] });
  const catalogue = await loadCatalogue(options.toolsFile, survey);

  const progress: ReplayProgress = { runs: 0, ofRuns: survey.runs, calls: 0, ofCalls: survey.calls };
  options.onProgress?.({ ...progress });
  const cast = new Cast();
  const tally = new ReplayCounter();
  const origins = catalogue.tracesOrigins ? new OriginTally(files, catalogue) : undefined;
  // Loaded only now, so that a bad file is refused without waiting for Temporal's code.
  const { withStage } = await import('./stage.ts');
  const config = cast.config(agent, catalogue, survey.longestRun);

  const { audit, journal, warnings, evidence } = await withStage({ config, dataDir, log }, async (stage) => {
    const stops = options.signal ? [options.signal, stage.broken] : [stage.broken];
    const owner = await stage.as(OWNER);
    const { warnings } = await owner.policy.apply(options.policy ?? ALLOW_ALL);
    await grantTier(owner, options, catalogue);
    const audit = new Audit(tier, catalogue, await everyItem((paging) => owner.grants.list(paging)));

    await forEachRun(options, async (run, position, failed) => {
      const checkStop = (): void => {
        for (const signal of [...stops, failed]) signal.throwIfAborted();
      };
      // Not the recorded ID, which trials and files share, and which may not be a valid one.
      const id = `run-${position}`;
      const played = await drive(
        { stage, agent, approve, checkStop },
        id,
        cast.enter(id, run, catalogue.tracesOrigins),
      );
      cast.leave(id);
      audit.add(played);
      const calls = accountFor(played, catalogue);
      tally.add(played, calls, position);
      origins?.add(run, calls);
      progress.runs += 1;
      progress.calls += run.calls.length;
      options.onProgress?.({ ...progress });
    });
    if (progress.runs !== survey.runs || progress.calls !== survey.calls)
      throw new PalierError('invalid_file', 'The files changed during the replay. Replay a copy of a live log.');

    const evidence = await countEvidence(owner, options, catalogue);
    await options.onEnd?.(owner);
    return { audit, warnings, evidence, journal: await owner.journal.verify({}) };
  });

  return {
    files,
    toolsFile: [options.toolsFile ?? []].flat().join(', ') || null,
    policyFile: options.policy?.file ?? null,
    policyWarnings: warnings,
    agent,
    tier,
    approve,
    runs: survey.runs,
    runsWithoutSteps: survey.runsWithoutSteps,
    runsWithoutGroundTruth: survey.runsWithoutGroundTruth,
    filesWithoutCalls: survey.filesWithoutCalls,
    inexactInputs: survey.inexactInputs,
    renamed: [...survey.tools].flatMap(([tool, { recordedName }]) =>
      tool === recordedName ? [] : { recordedName, tool },
    ),
    ...tally.totals(),
    origins: origins?.totals(),
    // Concluded after the worker has stopped, when no write can still be on its way.
    audit: audit.conclude(journal, cast.strayWrites),
    evidence,
    wallMs: Math.round(performance.now() - startedAt),
  };
}
