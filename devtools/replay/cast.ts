import type { Config } from '../../config/config.ts';
import type { Tool } from '../../config/tool.ts';
import { NothingHappened } from '../../domain/abstention.ts';
import { canBeUndone } from '../../domain/transitions.ts';
import { splitAgentName } from '../../domain/words.ts';
import type { Catalogue, ToolSpec } from './catalogue.ts';
import { Playback } from './playback.ts';
import type { Run } from './runs.ts';

export const OWNER = 'replay-owner';

function refuseUndo(): never {
  throw new NothingHappened('not_recorded', 'A recording holds no undo.');
}

/** The agent and the tools of a replay. Each answers from the playback of the task that calls it. */
export class Cast {
  /** Writes that ran for a task that had ended or never began. No task's audit would see them. */
  readonly strayWrites: string[] = [];
  readonly #playing = new Map<string, Playback>();

  enter(taskId: string, run: Run, hasDialogue: boolean): Playback {
    const playback = new Playback(run, hasDialogue);
    this.#playing.set(taskId, playback);
    return playback;
  }

  leave(taskId: string): void {
    this.#playing.delete(taskId);
  }

  config(agent: string, catalogue: Catalogue, longestRun: number): Config {
    const { identity, version = '1' } = splitAgentName(agent);
    return {
      // The one environment in which a grant can reach every tier without evidence.
      environment: 'development',
      agents: [
        {
          identity,
          version,
          owner: OWNER,
          quick: true,
          onFailure: 'keep',
          limits: { maxSteps: Math.max(1, longestRun) },
          tools: [...catalogue.offered.values()].map((spec) => this.#tool(spec)),
          decide: ({ task, steps, messages }) =>
            this.#playing.get(task.id)?.decide(steps.length, messages) ?? { fail: 'not_recorded' },
        },
      ],
    };
  }

  #tool(spec: ToolSpec): Tool {
    const { name, effect } = spec;
    return {
      ...spec,
      quick: effect === 'read',
      ...(canBeUndone(effect) ? { compensate: { run: refuseUndo } } : {}),
      run: (input, { task, operationId }) => {
        const playback = this.#playing.get(task.id);
        if (playback) return playback.answer(name, input, operationId);
        if (effect !== 'read') this.strayWrites.push(`${name} ran outside the life of its task, ${task.id}.`);
        throw new NothingHappened('not_recorded', 'This task is not being replayed.');
      },
    };
  }
}
