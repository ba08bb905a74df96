import type { Decision, Message } from '../../../domain/decision.ts';
import type { TaskResult } from '../../../domain/teams.ts';
import type { Reply, Routes } from '../target/http.ts';
import type { Sighting } from './audit.ts';

/** What an agent tells the drill of all that it was shown. */
export interface Prompt {
  taskId: string;
  /** The version whose code is asking. */
  agent: string;
  pid: number;
  steps: { call: string; code?: string | undefined; isWarned: boolean }[];
  messages: { [Key in 'id' | 'isNew' | 'error']: Message[Key] }[];
  prerequisites: TaskResult[];
  children: TaskResult[];
}

/** A decision may be asked for again after a kill, so a script goes by its prompt and not by how often it has run. */
export type AgentScript = (prompt: Prompt) => Decision | Promise<Decision>;

/** The team agents' stand-in model. It answers from each task's script, and records what each decision was shown. */
export class TeamModel {
  readonly scripts = new Map<string, AgentScript>();
  readonly sightings: Sighting[] = [];
  /** The decisions that have been asked for and not answered. */
  readonly pending = new Set<Prompt>();
  /** The versions that a worker which starts now leaves out. */
  withdrawn: string[] = [];

  readonly routes: Routes = {
    '/decide': (prompt: Prompt) => this.#answer(prompt),
    '/withdrawn': () => ({ body: this.withdrawn }),
  };

  async #answer(prompt: Prompt): Promise<Reply> {
    const { taskId, steps, messages, prerequisites, children } = prompt;
    this.sightings.push({
      taskId,
      at: Date.now(),
      warnings: steps.filter(({ isWarned }) => isWarned).length,
      returned: messages.flatMap(({ error }) => error?.messageId ?? []),
      prerequisites,
      failedChildren: children.filter(({ error }) => error),
    });
    const script = this.scripts.get(taskId);
    if (!script) return { body: { fail: 'not_in_the_drill' } };
    this.pending.add(prompt);
    try {
      return { body: await script(prompt) };
    } finally {
      this.pending.delete(prompt);
    }
  }
}
