import type { JournalEntry } from '../../../domain/journal.ts';

export function groupBy<Item>(items: readonly Item[], keyOf: (item: Item) => string): Map<string, Item[]> {
  const groups = new Map<string, Item[]>();
  for (const item of items) {
    const group = groups.get(keyOf(item));
    if (group) group.push(item);
    else groups.set(keyOf(item), [item]);
  }
  return groups;
}

export function timeOf(entry: JournalEntry): number {
  return Date.parse(entry.at);
}

/** The journal, by task and by operation, oldest first. */
export class Stories {
  readonly #byTask: Map<string, JournalEntry[]>;
  readonly #byOperation: Map<string, JournalEntry[]>;

  constructor(journal: readonly JournalEntry[]) {
    this.#byTask = groupBy(journal, ({ taskId }) => taskId ?? '');
    this.#byOperation = groupBy(journal, ({ data }) => String(data.operationId));
  }

  ofTask(taskId: string | undefined, type: string): JournalEntry[] {
    return (this.#byTask.get(taskId ?? '') ?? []).filter((entry) => entry.type === type);
  }

  ofOperation(operationId: unknown, type?: string): JournalEntry[] {
    const entries = this.#byOperation.get(String(operationId)) ?? [];
    return type === undefined ? entries : entries.filter((entry) => entry.type === type);
  }
}
