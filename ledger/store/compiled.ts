import type { Compilable, CompiledQuery } from 'kysely';
import type { Db, Engine } from './engine.ts';

// Building and compiling a query costs more than SQLite takes to run it, so the queries of every call are compiled once.

/** Stands for the value at one place of a list, while a query is compiled. */
class Slot {
  readonly at: number;
  constructor(at: number) {
    this.at = at;
  }
}

const MAX_COMPILATIONS = 2000;

/** What a store and all its transactions have in common. */
interface Shared {
  engine: Engine;
  compilations: Map<string, CompiledQuery>;
}

const sharedByDb = new WeakMap<Db, Shared>();

/** Has a store, or a transaction on it, use the compilations of that store's dialect. */
export function shareCompilations(db: Db, shared: Shared): void {
  sharedByDb.set(db, shared);
}

/**
 * Runs a query that is built only the first time that its `name` is seen. `build` gets stand-ins for the values: it may
 * pass them to the query and must not look at them, and whatever else shapes the query belongs in the name.
 */
export async function runCompiled<const Values extends readonly unknown[], Row>(
  db: Db,
  name: string,
  values: Values,
  build: (slots: Values) => Compilable<Row>,
): Promise<Row[]> {
  const { engine, compilations } = sharedByDb.get(db) ?? {};
  let query = compilations?.get(name);
  if (!query) {
    query = build(values.map((_, at) => new Slot(at)) as unknown as Values).compile();
    if (compilations && compilations.size < MAX_COMPILATIONS) compilations.set(name, query);
  }
  const parameters = query.parameters.map((given) => (given instanceof Slot ? values[given.at] : given));
  const direct = db.isTransaction ? engine?.runDirectly : undefined;
  return (direct ? direct(query.sql, parameters) : (await db.executeQuery({ ...query, parameters })).rows) as Row[];
}

/** Inserts rows that all have the same columns, in the same order. */
export async function insertRows(
  db: Db,
  table: 'tasks' | 'steps' | 'operations' | 'waits' | 'payloads' | 'journal' | 'bells',
  rows: readonly object[],
  { skipKnown = false } = {},
): Promise<void> {
  const columns = Object.keys(rows[0] ?? {});
  if (columns.length === 0) return;
  await runCompiled(
    db,
    `insert ${table} ${rows.length} ${skipKnown} ${columns}`,
    rows.flatMap(Object.values),
    (slots) => {
      const rowOf = (row: number) =>
        Object.fromEntries(columns.map((column, at) => [column, slots[row * columns.length + at]]));
      const insert = db.insertInto(table).values(rows.map((_, row) => rowOf(row)) as never);
      return skipKnown ? insert.onConflict((conflict) => conflict.doNothing()) : insert;
    },
  );
}

type TrackedTable = 'tasks' | 'steps' | 'operations' | 'waits';

/** The rows of one table that a transaction holds. They are changed in place, and `save` writes what differs. */
export class TrackedRows<Row extends { id: string }> {
  readonly #table: TrackedTable;
  readonly #rows = new Map<string, { row: Row; read?: Row; stored: Row | undefined }>();

  constructor(table: TrackedTable) {
    this.#table = table;
  }

  /** Holds a row that was just read. One that is held already is returned as it is, with its changes. */
  adopt(row: Row): Row {
    const held = this.#rows.get(row.id) ?? { row, read: { ...row }, stored: { ...row } };
    this.#rows.set(row.id, held);
    return held.row;
  }

  add(row: Row): Row {
    this.#rows.set(row.id, { row, stored: undefined });
    return row;
  }

  get(id: string): Row | undefined {
    return this.#rows.get(id)?.row;
  }

  all(): Row[] {
    return [...this.#rows.values()].map(({ row }) => row);
  }

  /** The rows that differ from what was read, saved since or not. */
  touched(): Row[] {
    return [...this.#rows.values()]
      .filter(({ row, read }) => !read || differences(row, read).length > 0)
      .map(({ row }) => row);
  }

  changed(): Row[] {
    return [...this.#rows.values()]
      .filter(({ row, stored }) => !stored || differences(row, stored).length > 0)
      .map(({ row }) => row);
  }

  async save(tx: Db): Promise<void> {
    for (const held of this.#rows.values()) {
      const { row, stored } = held;
      if (stored) {
        const changes = differences(row, stored);
        if (changes.length === 0) continue;
        const columns = changes.map(([column]) => column);
        await runCompiled(
          tx,
          `update ${this.#table} ${columns}`,
          [row.id, ...changes.map(([, value]) => value)],
          ([id, ...values]) =>
            tx
              .updateTable(this.#table)
              .set(Object.fromEntries(columns.map((column, at) => [column, values[at]])))
              .where('id', '=', id),
        );
      } else {
        await insertRows(tx, this.#table, [row]);
      }
      held.stored = { ...row };
    }
  }
}

function differences<Row extends object>(row: Row, stored: Row): [string, unknown][] {
  const found: [string, unknown][] = [];
  for (const column in row) if (row[column] !== stored[column]) found.push([column, row[column]]);
  return found;
}
