import { isObject } from './json.ts';
import { plainDigest } from './keyring.ts';
import { STATUS_TOOL } from './outside.ts';

// Clients hand names and schemas on to their models' providers, and one that a provider refuses fails the whole request.

type Schema = Record<string, unknown>;

function plainName(name: string): string {
  return name
    .replace(/[^\w-]/g, '_')
    .replace(/^(?![A-Za-z_])/, '_')
    .slice(0, 64);
}

/** A name that is accepted as it is never changes, and no other takes its place. */
export function listedName(name: string, all: readonly string[]): string {
  const plain = plainName(name);
  const isShared = [...all, STATUS_TOOL].some((other) => other !== name && plainName(other) === plain);
  return plain !== name && isShared ? `${plain.slice(0, 55)}_${plainDigest(name).slice(0, 8)}` : plain;
}

const COMBINING = ['anyOf', 'oneOf', 'allOf', 'not', 'if', 'then', 'else', 'enum', 'const', '$ref'];
const INTO_COMBINED = new RegExp(`"\\$ref":"#/(${COMBINING.join('|')})(?=[/"])`, 'g');

interface Fields {
  properties: [string, unknown][];
  required: string[];
}

const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

function targetOf(reference: unknown, root: Schema): unknown {
  if (typeof reference !== 'string' || !reference.startsWith('#/')) return undefined;
  const keys = reference.split('/').map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'));
  return keys.slice(1).reduce<unknown>((owner, key) => Object(owner)[key], root);
}

/** Every field that some branch has, and those that all of them require. */
function fieldsOf(schema: unknown, root: Schema, ancestors: readonly unknown[] = []): Fields {
  if (!isObject(schema) || ancestors.includes(schema)) return { properties: [], required: [] };
  const within = (part: unknown): Fields => fieldsOf(part, root, [...ancestors, schema]);
  const always = [targetOf(schema.$ref, root), ...listOf(schema.allOf)].map(within);
  const options = [...listOf(schema.anyOf), ...listOf(schema.oneOf)].map(within);
  const parts = [...always, ...options, within(schema.then), within(schema.else)];
  const own = Object.entries(isObject(schema.properties) ? schema.properties : {});
  const inherited = parts.flatMap(({ properties }) => properties).filter(([name]) => !own.some(([it]) => it === name));
  return {
    properties: [...own, ...inherited],
    required: [
      ...listOf(schema.required).map(String),
      ...always.flatMap(({ required }) => required),
      ...(options[0]?.required ?? []).filter((name) => options.every(({ required }) => required.includes(name))),
    ],
  };
}

/** Clients take only an object as a field's schema, where JSON Schema also has true and false. */
function anyOf(schemas: unknown[]): unknown {
  const objects = schemas.map((schema) => (isObject(schema) ? schema : schema === false ? { not: {} } : {}));
  const distinct = [...new Map(objects.map((schema) => [JSON.stringify(schema), schema])).values()];
  return distinct.length === 1 ? distinct[0] : { anyOf: distinct };
}

/**
 * One plain object with the fields of all branches, so that a call has the shape that the tool itself takes. The rules
 * that had to go are told in words, and the worker holds every call to them.
 */
export function listedSchema({ $schema: _dialect, ...schema }: Schema): Schema {
  const { properties, required } = fieldsOf(schema, schema);
  const named = (name: string): unknown[] => properties.flatMap(([it, field]) => (it === name ? [field] : []));
  const entries = Object.entries(schema).filter(([key]) => key !== 'required');
  const rules = Object.fromEntries(entries.filter(([key]) => COMBINING.includes(key)));
  const told = Object.keys(rules).length > 0 && `The input must also fit: ${JSON.stringify(rules)}`;
  const listed: Schema = {
    ...Object.fromEntries(entries.filter(([key]) => !COMBINING.includes(key))),
    type: 'object',
    properties: Object.fromEntries(properties.map(([name]) => [name, anyOf(named(name))])),
    ...(required.length > 0 && { required: [...new Set(required)] }),
    ...(told && { description: [schema.description, told].filter(Boolean).join('\n') }),
  };
  if (JSON.stringify(listed).search(INTO_COMBINED) < 0) return listed;
  const moved = { ...listed, $defs: { ...Object(schema.$defs), palierRules: rules } };
  return JSON.parse(JSON.stringify(moved).replace(INTO_COMBINED, '"$$ref":"#/$$defs/palierRules/$1'));
}
