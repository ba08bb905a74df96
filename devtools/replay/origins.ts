import type { Json } from '../../domain/json.ts';
import { hasPath, pathsFor } from '../../domain/masking.ts';
import { Origin, type ValueOrigin } from '../../domain/origins.ts';
import type { Catalogue } from './catalogue.ts';
import type { AccountedCall } from './outcomes.ts';
import { outputOf } from './playback.ts';
import type { Run } from './runs.ts';

/** Calls, and how many of them were denied as invented or sent to a person for a destination. */
export interface Doubted {
  of: number;
  invented: number;
  asked: number;
}

export interface FileOrigins {
  file: string;
  /** Of the writes that the tools had accepted in the recording. */
  wrongWrites: Doubted;
  rightWrites: Doubted;
  /** Among `of`: the wrong writes whose task had ended before them, as in a loop. */
  wrongNotReached: number;
  /** Here a run counts once, under `invented` if both befell it. */
  runs: Doubted;
  successfulRuns: Doubted;
}

export interface Origins {
  values: Record<ValueOrigin['kind'], Record<Origin, number>>;
  files: FileOrigins[];
  /** The declared paths that no recorded input or result has, which may be misspelt. */
  unseen: string[];
}

function count(doubted: Doubted, calls: readonly AccountedCall[]): void {
  doubted.of += 1;
  if (calls.some(({ denial }) => denial?.code === 'invented_value')) doubted.invented += 1;
  else if (calls.some(({ isAskedForOrigin }) => isAskedForOrigin)) doubted.asked += 1;
}

/** What the origins of values came to, for each file. */
export class OriginTally {
  readonly #files = new Map<string, FileOrigins>();
  readonly #values: Origins['values'];

  readonly #offered: Catalogue['offered'];
  readonly #isSeen = new Map<string, boolean>();

  constructor(files: readonly string[], { offered }: Catalogue) {
    this.#offered = offered;
    const none = (): Doubted => ({ of: 0, invented: 0, asked: 0 });
    for (const file of files)
      this.#files.set(file, {
        file,
        wrongWrites: none(),
        rightWrites: none(),
        wrongNotReached: 0,
        runs: none(),
        successfulRuns: none(),
      });
    const zeros = () => Object.fromEntries(Origin.options.map((origin) => [origin, 0])) as Record<Origin, number>;
    this.#values = { identifier: zeros(), destination: zeros(), link: zeros() };
  }

  #look(path: string, part: 'input' | 'output', read: () => unknown): void {
    const name = `${part === 'input' ? 'sensitive' : 'trusted'} ${path}`;
    if (!this.#isSeen.get(name))
      this.#isSeen.set(
        name,
        pathsFor([path], part).some((each) => hasPath(read() as Json, each)),
      );
  }

  add({ file, isSuccessful, calls: recorded }: Run, calls: readonly AccountedCall[]): void {
    for (const { tool, args, result } of recorded) {
      const { sensitive = {}, trusted = [] } = this.#offered.get(tool) ?? {};
      for (const path of Object.keys(sensitive)) this.#look(path, 'input', () => args);
      for (const path of trusted) if (path !== '*') this.#look(path, 'output', () => outputOf(result));
    }
    const row = this.#files.get(file) as FileOrigins;
    count(row.runs, calls);
    if (isSuccessful) count(row.successfulRuns, calls);
    for (const call of calls) {
      for (const { kind, origin } of call.origins) this.#values[kind][origin] += 1;
      const { write, outcome } = call;
      if (!write || write.label === 'unlabelled' || write.isRecordedError) continue;
      count(row[`${write.label}Writes`], [call]);
      if (write.label === 'wrong' && outcome === 'notReached') row.wrongNotReached += 1;
    }
  }

  totals(): Origins {
    const unseen = [...this.#isSeen].flatMap(([name, isSeen]) => (isSeen ? [] : name));
    return { values: this.#values, files: [...this.#files.values()], unseen };
  }
}
