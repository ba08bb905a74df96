import { LRUCache } from 'lru-cache';
import type { PastStep } from '../../domain/decision.ts';
import type { Json } from '../../domain/json.ts';
import type { Keyring } from '../../domain/keyring.ts';
import { type PayloadCache, payloadValue, readPayloads, requirePayload } from '../payloads.ts';
import { runCompiled } from '../store/compiled.ts';
import type { Db } from '../store/engine.ts';
import type { StepRow } from '../store/task-rows.ts';

/** What it takes to tell whether, and where, a step counts among those of other tasks. */
type Placing = Pick<StepRow, 'seq' | 'effect' | 'isOpen' | 'cap' | 'hasHappened' | 'createdAt'>;

type PlacedStep = Placing & { step: PastStep };

interface KeptStep {
  placing: Placing;
  fields: Omit<PastStep, 'input' | 'output'>;
  inputText: string;
  outputText: string | undefined;
}

interface KeptTask {
  revision: number;
  steps: KeptStep[];
  size: number;
}

function keep(step: StepRow, texts: Map<string, string>): KeptStep {
  const { tool, status, errorCode, errorRef, errorRule, editedFrom } = step;
  const fields: KeptStep['fields'] = { call: tool, status };
  if (errorCode && errorRef) {
    const message = String(payloadValue(requirePayload(texts, errorRef)));
    fields.error = Object.freeze({ code: errorCode, message, ...(errorRule ? { rule: errorRule } : {}) });
  }
  if (step.warning !== null) fields.warning = step.warning;
  if (editedFrom !== null) fields.editedFrom = editedFrom;
  const { seq, effect, isOpen, cap, hasHappened, createdAt } = step;
  return {
    placing: { seq, effect, isOpen, cap, hasHappened, createdAt },
    fields,
    inputText: requirePayload(texts, step.inputRef),
    outputText: step.outputRef ? requirePayload(texts, step.outputRef) : undefined,
  };
}

const KEPT = Symbol('kept');

/** One getter serves all steps. A closure for each would make every decision slower, the longer its task. */
function lazily(key: 'input' | 'output'): PropertyDescriptor {
  function settle(this: object, value: Json): Json {
    // A step that its reader has frozen is parsed at each look.
    Reflect.defineProperty(this, key, { value, enumerable: true, writable: true, configurable: true });
    return value;
  }
  function get(this: { [KEPT]: KeptStep }): Json {
    return settle.call(this, payloadValue(String(this[KEPT][`${key}Text`])));
  }
  return { get, set: settle, enumerable: true, configurable: true };
}
const LAZY = { input: lazily('input'), output: lazily('output') };

/** Each reader gets its own copy, parsed only where it looks, so that it can neither spoil the cache nor pay for it all. */
function copyOf(kept: KeptStep): PastStep {
  // Not a spread, whose copies would each get a layout of their own from the properties added here.
  const step = Object.assign({}, kept.fields);
  Object.defineProperty(step, KEPT, { value: kept });
  Object.defineProperty(step, 'input', LAZY.input);
  if (kept.outputText !== undefined) Object.defineProperty(step, 'output', LAZY.output);
  return step as PastStep;
}

/** The steps of recently active tasks, so that each decision reads from the store only the steps that changed. */
export class HistoryCache {
  readonly #keyring: Keyring;
  readonly #payloads: PayloadCache;
  readonly #tasks = new LRUCache<string, KeptTask>({
    max: 1000,
    maxSize: 256 * 2 ** 20,
    sizeCalculation: ({ size }) => size,
  });

  constructor(keyring: Keyring, payloads: PayloadCache) {
    this.#payloads = payloads;
    this.#keyring = keyring;
  }

  /** The first `count` steps. `committed` is the task's revision when the transaction began: later rows may roll back. */
  async read(tx: Db, taskId: string, committed: number, count: number): Promise<PastStep[]> {
    return (await this.#load(tx, taskId, committed)).slice(0, count).map(copyOf);
  }

  async readPlaced(tx: Db, taskId: string, committed: number): Promise<PlacedStep[]> {
    return (await this.#load(tx, taskId, committed)).map((kept) => ({ ...kept.placing, step: copyOf(kept) }));
  }

  async #load(tx: Db, taskId: string, committed: number): Promise<KeptStep[]> {
    const cached = this.#tasks.get(taskId);
    const kept = cached && cached.revision <= committed ? cached : { revision: -1, steps: [], size: 1 };
    const rows = await runCompiled(tx, 'changed steps', [taskId, kept.revision], ([id, revision]) =>
      tx.selectFrom('steps').selectAll().where('taskId', '=', id).where('revision', '>', revision),
    );
    const refs = rows.flatMap((row) => [row.inputRef, row.outputRef, row.errorRef]);
    const texts = await readPayloads(tx, this.#keyring, refs, this.#payloads);

    const steps = [...kept.steps];
    let size = kept.size;
    for (const row of rows) {
      const step = keep(row, texts);
      size += sizeOf(step) - sizeOf(steps[row.seq]);
      steps[row.seq] = step;
    }
    if (rows.every((row) => row.revision <= committed)) this.#tasks.set(taskId, { revision: committed, steps, size });
    return steps;
  }

  forget(taskId: string): void {
    this.#tasks.delete(taskId);
  }
}

function sizeOf(step: KeptStep | undefined): number {
  return step ? 200 + step.inputText.length + (step.outputText?.length ?? 0) : 0;
}

/** A task's steps, where their values have been pruned or are not needed. A rule that reads one cannot be evaluated. */
export async function readWithoutValues(db: Db, taskId: string): Promise<PlacedStep[]> {
  const get = (): never => {
    throw new Error(`The values of ${taskId} have been pruned.`);
  };
  const gone = { get, enumerable: true };
  const rows = await db.selectFrom('steps').selectAll().where('taskId', '=', taskId).orderBy('seq').execute();
  return rows.map((row) => {
    const error = row.errorCode && { error: Object.defineProperty({ code: row.errorCode }, 'message', gone) };
    const step = { call: row.tool, status: row.status, ...error } as PastStep;
    return { ...row, step: Object.defineProperties(step, { input: gone, ...(row.outputRef && { output: gone }) }) };
  });
}
