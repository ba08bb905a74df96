import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { z } from 'zod';
import { readTextFile } from '../../config/files.ts';
import { PalierError, validate } from '../../domain/errors.ts';
import { Checkpoint, type JournalEntry, type JournalReport, journalRoutes, ListJournal } from '../../domain/journal.ts';
import { parseJson } from '../../domain/json.ts';
import type { Api } from '../../domain/routes.ts';
import { fileFlag } from '../fields.ts';
import { brief, counted, table, toSeconds } from '../layout.ts';
import { writeOutputFile, writeStandardOutput } from '../output-file.ts';
import { command, type Invocation } from '../route-command.ts';
import { asText, jsonLines, print } from '../terminal.ts';

const EXPORT_PAGE_SIZE = 500;
/** Digests and references that mean little to a reader. `--json` has them. */
const FOR_PROGRAMS = ['policy', 'fingerprint', 'digest', 'keyId', 'operationId', 'sources', 'state'];

const Export = ListJournal.pick({ taskId: true, type: true, actor: true, since: true, until: true }).extend({
  out: fileFlag('write here (default: standard output)'),
  checkpoint: fileFlag('also write a checkpoint here; one that is already there must still verify'),
});

function gist({ data, values }: JournalEntry): string {
  const { step, agent, ...rest } = data;
  return Object.entries({ ...(step === undefined ? { agent } : { step }), ...rest, ...values })
    .filter(([name, value]) => value !== null && value !== undefined && !FOR_PROGRAMS.includes(name))
    .map(
      ([name, value]) =>
        `${name}=${brief(typeof value === 'string' && /^[\w@.:/-]+$/.test(value) ? value : JSON.stringify(value))}`,
    )
    .join(' ');
}

async function verifyAgainst(api: Api, file: string): Promise<JournalReport> {
  const content = parseJson(await readTextFile(file), file);
  const checkpoint = validate(Checkpoint, content, `${file} is not a checkpoint`, 'invalid_file');
  return api.journal.verifyAgainst({ checkpoint });
}

/** An earlier checkpoint is the only proof of a cut-off end, so it is replaced only while the journal still meets it. */
async function nextCheckpoint(api: Api, file: string): Promise<Checkpoint> {
  const checkpoint = await api.journal.checkpoint({});
  if (statSync(file, { throwIfNoEntry: false })?.size && !(await verifyAgainst(api, file)).ok) {
    throw new PalierError(
      'invalid_file',
      `The journal does not verify against ${file}, which is kept. Run "palier journal verify --checkpoint" on it.`,
    );
  }
  return checkpoint;
}

async function exportJournal({ api: connect, fields, flags }: Invocation<z.output<typeof Export>>): Promise<undefined> {
  const { out, checkpoint: checkpointFile, ...filter } = fields;
  if (out && checkpointFile && resolve(out) === resolve(checkpointFile))
    throw new PalierError('invalid_request', '--out and --checkpoint must be different files.');
  const api = await connect();
  // Taken first, so that the export reaches at least as far.
  const checkpoint = checkpointFile === undefined ? undefined : await nextCheckpoint(api, checkpointFile);

  let entries = 0;
  async function* pages(): AsyncGenerator<string> {
    let cursor: string | undefined;
    do {
      const { items, next } = await api.journal.show({ ...filter, cursor, limit: EXPORT_PAGE_SIZE });
      entries += items.length;
      yield asText(items.map((entry) => JSON.stringify(entry)));
      cursor = next ?? undefined;
    } while (cursor !== undefined);
  }
  if (out !== undefined) await writeOutputFile(out, pages());
  else if (!(await writeStandardOutput(pages()))) return;
  if (checkpointFile !== undefined) await writeOutputFile(checkpointFile, [asText(jsonLines(checkpoint))]);
  if (out !== undefined)
    print(flags.json ? jsonLines({ entries, out }) : [`Wrote ${counted(entries, 'entry', 'entries')} to ${out}.`]);
}

function report({ ok, entries, chains, prunedValues, problems }: JournalReport): string[] {
  const pruned =
    prunedValues > 0 ? [`The retention rule has deleted ${counted(prunedValues, 'value')} behind them.`] : [];
  if (ok)
    return [
      `The journal is intact: ${counted(entries, 'entry', 'entries')} in ${counted(chains, 'chain')}.`,
      ...pruned,
    ];
  return table(problems, { chain: (at) => at.chain, entry: (at) => at.seq, problem: (at) => at.problem });
}

export const journalCommands = [
  command(journalRoutes.show, {
    positional: ['taskId'],
    columns: {
      at: (entry) => toSeconds(entry.at),
      task: (entry) => entry.taskId,
      type: (entry) => entry.type,
      actor: (entry) => entry.actor,
      details: gist,
    },
  }),
  command(journalRoutes.verify, {
    fields: z.strictObject({ checkpoint: fileFlag('also check that the journal holds all that this covers') }),
    covers: [journalRoutes.verifyAgainst],
    run: async ({ api, fields: { checkpoint } }) =>
      checkpoint === undefined ? (await api()).journal.verify({}) : verifyAgainst(await api(), checkpoint),
    view: report,
    failure: ({ ok, problems }) => !ok && `The journal does not verify: ${counted(problems.length, 'problem')}.`,
  }),
  command(journalRoutes.show, {
    name: 'export',
    summary: 'Write every entry as JSON Lines',
    fields: Export,
    run: exportJournal,
  }),
  // JSON for people too, since it is only ever kept in a file.
  command(journalRoutes.checkpoint, { view: jsonLines }),
];
