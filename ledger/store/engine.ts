import type { Dialect, Kysely, KyselyConfig, PluginTransformQueryArgs, RootOperationNode } from 'kysely';
import { CamelCasePlugin } from 'kysely';
import type { Tables } from './tables.ts';

/** The store, or a transaction on it. */
export type Db = Kysely<Tables>;

/** All that differs between SQLite and PostgreSQL. */
export interface Engine {
  dialect: Dialect;
  types: { serial: string; bytes: string };
  /** Within a transaction, runs a compiled query with no layer in between. It gives rows in camel case. */
  runDirectly?(sql: string, parameters: readonly unknown[]): object[];
  /** Takes a named lock until the transaction ends. Locks are taken in the order: rights, task, then any other. */
  lock(tx: Db, name: string, mode: 'shared' | 'exclusive'): Promise<void>;
  /** Waits for every transaction that has written to the journal, and keeps others out until this one ends. */
  quietJournal(tx: Db): Promise<void>;
}

/** Kysely's plugin, applied to rows only, with its two ways of renaming opened to the code that bypasses it. */
class Naming extends CamelCasePlugin {
  readonly toSql = (name: string): string => this.snakeCase(name);
  readonly toCode = (name: string): string => this.camelCase(name);

  override transformQuery({ node }: PluginTransformQueryArgs): RootOperationNode {
    return node;
  }
}

export const naming = new Naming({ maintainNestedObjectKeys: true, underscoreBetweenUppercaseLetters: true });

/**
 * Snake case in SQL, camel case in code. Kysely's plugin would copy each query's whole tree to rename it, so names are
 * changed as they are written out instead. They all come from Palier's code, and need no escaping.
 */
export function withNaming(dialect: Dialect): KyselyConfig {
  return {
    dialect: {
      createAdapter: () => dialect.createAdapter(),
      createDriver: () => dialect.createDriver(),
      createIntrospector: (db) => dialect.createIntrospector(db),
      createQueryCompiler: () => Object.assign(dialect.createQueryCompiler(), { sanitizeIdentifier: naming.toSql }),
    },
    plugins: [naming],
  };
}
