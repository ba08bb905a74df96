import {
  CamelCasePlugin,
  type Dialect,
  type KyselyConfig,
  type PluginTransformQueryArgs,
  type RootOperationNode,
} from 'kysely';

const snakeNames = new Map<string, string>();

function snakeCase(name: string): string {
  const known = snakeNames.get(name) ?? name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  snakeNames.set(name, known);
  return known;
}

export function camelCase(name: string): string {
  return name.replace(/_([a-z])/g, (_match, letter: string) => letter.toUpperCase());
}

class CamelCaseRows extends CamelCasePlugin {
  override transformQuery({ node }: PluginTransformQueryArgs): RootOperationNode {
    return node;
  }
}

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
      createQueryCompiler: () => Object.assign(dialect.createQueryCompiler(), { sanitizeIdentifier: snakeCase }),
    },
    plugins: [new CamelCaseRows({ maintainNestedObjectKeys: true })],
  };
}
