import { accessSync, existsSync, constants as files, statSync } from 'node:fs';
import { constants } from 'node:os';
import { dirname } from 'node:path';
import { readTextFile } from '../config/files.ts';
import { createLogger } from '../config/log.ts';
import { countOnly, type ReplayOptions, type ReplayProgress, replay } from '../devtools/replay/replay.ts';
import { DEFAULT_DATA_DIR, devFileIn } from '../devtools/stack/dev-file.ts';
import { interrupted } from '../devtools/stack/processes.ts';
import { codeOf, messageOf, PalierError } from '../domain/errors.ts';
import type { Api } from '../domain/routes.ts';
import { compilePolicy } from '../policies/policy.ts';
import { connect } from './connection.ts';
import { writeOutputFile } from './output-file.ts';
import { evidenceLines, reportLines } from './replay-report.ts';
import { asText, jsonLines, print, tell } from './terminal.ts';

export interface ReplayFlags extends Pick<ReplayOptions, 'agent' | 'tier' | 'approve' | 'concurrency'> {
  tools?: string[];
  policy?: string;
  data?: string;
  journal?: string;
  json?: boolean;
  recordEvidence?: boolean;
  evidenceOnly?: boolean;
  useCase?: string;
  url?: string;
  key?: string;
}

const JOURNAL_PAGE_SIZE = 500;
const ERASE_LINE = '\r\x1b[K';

/** One line that is rewritten in a terminal, and a line now and then anywhere else. */
function createProgress(): { show(progress: ReplayProgress): void; clear(): void } {
  const isTerminal = process.stderr.isTTY && process.env.TERM !== 'dumb';
  const everyMs = isTerminal ? 100 : 10_000;
  let shownAt = -Infinity;
  return {
    show({ runs, ofRuns, calls, ofCalls }) {
      if (runs < ofRuns && performance.now() - shownAt < everyMs) return;
      shownAt = performance.now();
      const line = `Replayed ${runs}/${ofRuns} runs, ${calls}/${ofCalls} calls`;
      if (isTerminal) process.stderr.write(ERASE_LINE + line);
      else tell([line]);
    },
    clear() {
      if (isTerminal) process.stderr.write(ERASE_LINE);
    },
  };
}

async function readPolicy(file: string): Promise<ReplayOptions['policy']> {
  const source = await readTextFile(file);
  compilePolicy(source, file);
  return { file, source };
}

/** The journal is written last, which is too late to learn that it cannot be, or that it replaces an input. */
function requireWritable(journal: string, inputs: readonly (string | undefined)[]): void {
  const find = (path: string | undefined) => (path ? statSync(path, { throwIfNoEntry: false }) : undefined);
  try {
    const existing = find(journal);
    if (existing?.isDirectory()) throw new Error('it is a folder');
    if (existing && inputs.map(find).some((input) => input?.dev === existing.dev && input.ino === existing.ino))
      throw new Error('it is an input of this replay');
    accessSync(existing && !existing.isFile() ? journal : dirname(journal), files.W_OK);
  } catch (error) {
    const why = codeOf(error) === 'ENOENT' ? 'its folder does not exist' : messageOf(error);
    throw new PalierError('invalid_file', `${journal} cannot be written: ${why}.`);
  }
}

async function* journalPages(api: Api, signal: AbortSignal): AsyncGenerator<string> {
  let cursor: string | undefined;
  do {
    signal.throwIfAborted();
    const { items, next } = await api.journal.show({ cursor, limit: JOURNAL_PAGE_SIZE });
    yield asText(items.map((entry) => JSON.stringify(entry)));
    cursor = next ?? undefined;
  } while (cursor !== undefined);
}

async function evidenceOption({ recordEvidence, useCase, url, key }: ReplayFlags): Promise<ReplayOptions['evidence']> {
  const isAimed = [useCase, url, key].some((flag) => flag !== undefined);
  if (!recordEvidence) {
    if (isAimed)
      throw new PalierError('invalid_request', '--use-case, --url and --key go only with --record-evidence.');
    return undefined;
  }
  const hasServer = isAimed || Boolean(process.env.PALIER_URL) || existsSync(devFileIn(DEFAULT_DATA_DIR));
  return { useCase, server: hasServer ? await connect({ url, key }, 'apiKey') : undefined };
}

export async function runReplay(runFiles: string[], flags: ReplayFlags): Promise<void> {
  const { agent, tier, approve, concurrency, journal } = flags;
  const policy = flags.policy === undefined ? undefined : await readPolicy(flags.policy);
  if (journal !== undefined) requireWritable(journal, [...runFiles, ...(flags.tools ?? []), flags.policy]);

  const evidence = await evidenceOption(flags);
  if (flags.evidenceOnly) {
    if (!evidence?.server)
      throw new PalierError('invalid_request', '--evidence-only needs --record-evidence and a server.');
    const counted = await countOnly(evidence.server, { files: runFiles, toolsFile: flags.tools, agent, evidence });
    return print(flags.json ? jsonLines({ evidence: counted }) : evidenceLines(counted));
  }

  const stop = new AbortController();
  const signalled = interrupted();
  void signalled.then(() => stop.abort());
  const progress = createProgress();
  const write = (line: string): void => {
    progress.clear();
    tell([line.trimEnd()]);
  };
  try {
    const report = await replay({
      ...{ files: runFiles, toolsFile: flags.tools, policy, agent, tier, approve, concurrency, dataDir: flags.data },
      log: createLogger(process.env.PALIER_LOG_LEVEL || 'error', { write }),
      evidence,
      signal: stop.signal,
      onProgress: progress.show,
      onEnd: journal === undefined ? undefined : (api) => writeOutputFile(journal, journalPages(api, stop.signal)),
    }).finally(progress.clear);
    print(flags.json ? jsonLines(report) : reportLines(report));
    if (!report.audit.ok) process.exitCode = 1;
  } catch (error) {
    if (!stop.signal.aborted) throw error;
    tell(['The replay was interrupted, so there is no report.']);
    process.exitCode = 128 + constants.signals[await signalled];
  }
}
