import type { PlayedRun } from './drive.ts';

/** Of some runs, how many Palier stopped as loops. */
export interface Share {
  stopped: number;
  of: number;
}

export interface Loops {
  runs: Share;
  /** The runs that went on, in the recording, until a limit on steps or time ended them. */
  endedAtLimit: Share;
  /** The runs that reached their goal in the recording. Stopping one is the price of stopping the others. */
  successful: Share;
  /** By the tool whose repeated call stopped the run, the most frequent first. */
  tools: { tool: string; runs: number; endedAtLimit: number; successful: number }[];
}

/** Counts the runs whose tasks were stopped as loops, against how their recordings ended. */
export class LoopTally {
  readonly #shares = {
    runs: { stopped: 0, of: 0 },
    endedAtLimit: { stopped: 0, of: 0 },
    successful: { stopped: 0, of: 0 },
  };
  readonly #tools = new Map<string, Loops['tools'][number]>();

  add({ run, task }: PlayedRun): void {
    const groups: Exclude<keyof Loops, 'tools'>[] = ['runs'];
    if (run.hasEndedAtLimit) groups.push('endedAtLimit');
    if (run.isSuccessful) groups.push('successful');
    for (const group of groups) this.#shares[group].of += 1;
    if (task.error?.code !== 'loop_detected') return;

    const tool = task.steps.at(task.error.steps?.at(-1) ?? -1)?.call ?? '';
    const row = this.#tools.get(tool) ?? { tool, runs: 0, endedAtLimit: 0, successful: 0 };
    this.#tools.set(tool, row);
    for (const group of groups) {
      this.#shares[group].stopped += 1;
      row[group] += 1;
    }
  }

  totals(): Loops {
    const tools = [...this.#tools.values()].sort((a, b) => b.runs - a.runs || (a.tool < b.tool ? -1 : 1));
    return { ...this.#shares, tools };
  }
}
