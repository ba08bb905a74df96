import { createHash } from 'node:crypto';
import type { Agent } from '../../config/agent.ts';
import { schemaOf } from '../../config/manifest.ts';
import { isObject, type Json, type JsonObject } from '../../domain/json.ts';
import { CONTROLS, FINISH } from './controls.ts';

export interface ModelTool {
  description: string;
  schema: JsonObject;
  /** The agent's tool behind it. A control has none. */
  tool?: string;
  /** Providers take only an object as arguments, so any other input goes into a field, `input`. */
  isWrapped?: boolean;
}

/** All that a model may call, by the name that it sees. */
export type Toolbox = ReadonlyMap<string, ModelTool>;

/** The strictest of the providers' rules. */
const PORTABLE_NAME = /^[A-Za-z_][\w-]{0,63}$/;

export function portableName(name: string): string {
  // Provider packages look names up in plain objects, where `constructor` is always found.
  if (name in Object.prototype) return `${name}_`;
  return PORTABLE_NAME.test(name)
    ? name
    : name
        .replace(/[^\w-]/g, '_')
        .replace(/^(?![A-Za-z_])/, '_')
        .slice(0, 64);
}

/** It does not depend on the order of the tools, as the fingerprint does not. */
function nameForModel(name: string, all: readonly string[]): string {
  const portable = portableName(name);
  const isShared = portable !== name && all.some((other) => other !== name && portableName(other) === portable);
  if (!isShared && !CONTROLS.has(portable)) return portable;
  return `${portable.slice(0, 55)}_${createHash('sha256').update(name).digest('hex').slice(0, 8)}`;
}

function bare({ $schema: _dialect, ...schema }: JsonObject): JsonObject {
  return schema;
}

/** Makes one schema a required field of another, with its references still leading where they did. */
function withField(outer: JsonObject, field: string, inner: JsonObject): JsonObject {
  const moved = JSON.stringify(inner, (key, value: Json) =>
    key === '$ref' && typeof value === 'string' ? value.replace(/^#(?!\/\$defs\/)/, `#/properties/${field}`) : value,
  );
  const { $defs, ...schema }: JsonObject = JSON.parse(moved);
  const properties = { ...(isObject(outer.properties) ? outer.properties : {}), [field]: schema };
  return { ...outer, type: 'object', properties, required: [field], ...($defs ? { $defs } : {}) };
}

function argumentsFor(input: JsonObject): Pick<ModelTool, 'schema' | 'isWrapped'> {
  const isCombined = ['anyOf', 'oneOf', 'allOf', 'enum', 'const', 'not', '$ref'].some((key) => key in input);
  if (isCombined || (input.type ?? 'object') !== 'object')
    return { schema: withField({}, 'input', input), isWrapped: true };
  return { schema: { type: 'object', properties: {}, ...input } };
}

function build(agent: Agent): Toolbox {
  const names = agent.tools.map(({ name }) => name);
  const toolbox = new Map<string, ModelTool>();
  for (const { name, description = '', input } of agent.tools)
    toolbox.set(nameForModel(name, names), { description, tool: name, ...argumentsFor(bare(schemaOf(input))) });

  const output = agent.output
    ? bare(schemaOf(agent.output))
    : { type: 'string', description: 'What came of the task.' };
  for (const [name, { description, input }] of CONTROLS) {
    const schema = bare(schemaOf(input));
    toolbox.set(name, { description, schema: name === FINISH ? withField(schema, 'output', output) : schema });
  }
  return toolbox;
}

const built = new WeakMap<Agent, Toolbox>();

export function toolboxOf(agent: Agent): Toolbox {
  const toolbox = built.get(agent) ?? build(agent);
  built.set(agent, toolbox);
  return toolbox;
}
