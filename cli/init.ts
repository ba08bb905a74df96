import { lstatSync, mkdirSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { messageOf, PalierError } from '../domain/errors.ts';
import { STARTER_FILES, STARTER_TASK } from './init-files.ts';
import { ownName } from './own-name.ts';
import { jsonLines, print, quoted } from './terminal.ts';

/** A new palier.config.ts would hide these. */
const OTHER_CONFIGS = ['palier.config.js', 'palier.config.mjs'];

const FIRST_TASK = [
  'policy test policy.cases.yaml',
  ...STARTER_TASK,
  'approval approve --task first',
  'task wait first --until ended',
  'journal show --task first',
  'journal verify',
];

function writeFiles(dir: string): string[] {
  mkdirSync(dir, { recursive: true });
  const names = Object.keys(STARTER_FILES);
  const taken = [...names, ...OTHER_CONFIGS].filter((name) => lstatSync(join(dir, name), { throwIfNoEntry: false }));
  if (taken.length > 0) throw new Error(`it already has ${taken.join(', ')}. Nothing was written. Name another folder`);
  for (const [name, text] of Object.entries(STARTER_FILES)) writeFileSync(join(dir, name), text, { flag: 'wx' });
  return names.map((name) => join(dir, name));
}

export function init(dir: string, { json = false }): void {
  let files: string[];
  try {
    files = writeFiles(dir);
  } catch (error) {
    throw new PalierError('invalid_file', `A project cannot be made in ${resolve(dir)}: ${messageOf(error)}.`);
  }
  const palier = ownName(dir);
  const enter = `cd ${quoted(resolve(dir))}`;
  const start = [...(resolve(dir) === process.cwd() ? [] : [enter]), `${palier} dev`];
  const next = [enter, ...FIRST_TASK.map((words) => `${palier} ${words}`)];
  const indented = (commands: string[]) => commands.map((line) => `  ${line}`);
  print(
    json
      ? jsonLines({ files, start, next })
      : [
          `Wrote ${files.join(', ')}.`,
          '',
          'Start Palier, and leave it running:',
          ...indented(start),
          '',
          'Then, in a second terminal, let the agent act, give it a task, and approve its refund:',
          ...indented(next),
        ],
  );
}
