import { Origin, type ValueOrigin } from '../../domain/origins.ts';
import type { AccountedCall } from './outcomes.ts';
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
}

function count(doubted: Doubted, calls: readonly AccountedCall[]): void {
  doubted.of += 1;
  if (calls.some(({ denial }) => denial?.code === 'invented_value')) doubted.invented += 1;
  else if (calls.some(({ isDoubted }) => isDoubted)) doubted.asked += 1;
}

/** What the origins of values came to, for each file. */
export class OriginTally {
  readonly #files = new Map<string, FileOrigins>();
  readonly #values: Origins['values'];

  constructor(files: readonly string[]) {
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

  add({ file, isSuccessful }: Run, calls: readonly AccountedCall[]): void {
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
    return { values: this.#values, files: [...this.#files.values()] };
  }
}
