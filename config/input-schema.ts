import { z } from 'zod';
import { hasName, messageOf, PalierError } from '../domain/errors.ts';
import { isObject } from '../domain/json.ts';
import { inputFromSchema } from '../domain/json-schema.ts';
import { pathsFor } from '../domain/masking.ts';
import type { Awaitable } from './typing.ts';

// The schemas that a tool's input can be given as, and what none of them may hold.

type Schema = z.core.$ZodType;

/** The types that JSON does not have, and what to declare in their place. */
const NOT_JSON: Record<string, string> = {
  date: 'z.iso.datetime() or z.iso.date()',
  bigint: 'z.string()',
  map: 'z.record()',
  set: 'z.array()',
  file: 'z.base64()',
  nan: 'z.null()',
  symbol: 'z.string()',
  function: 'z.string()',
  promise: 'its inner schema',
  'class instance': 'z.string() or z.object()',
};

/** Where a schema stands: whether it is handed the call's own JSON, and whether what it gives is the parsed input. */
interface Place {
  path: string[];
  isFirst: boolean;
  isLast: boolean;
}

function typeOf({ _zod }: Schema): string {
  return _zod.def.type === 'custom' && _zod.bag.Class ? 'class instance' : _zod.def.type;
}

function takesNoJson(schema: Schema): boolean {
  return Object.hasOwn(NOT_JSON, typeOf(schema)) && !('coerce' in schema._zod.def && schema._zod.def.coerce);
}

function partsOf(schema: Schema, place: Place): [Schema, Place][] {
  const { def } = (schema as z.core.$ZodTypes)._zod;
  const here = (part: Schema): [Schema, Place] => [part, place];
  const below = (name: string, part: Schema | null | undefined): [Schema, Place][] =>
    part ? [[part, { ...place, path: [...place.path, name] }]] : [];
  if ('innerType' in def) return [here(def.innerType)];
  if (def.type === 'lazy') return [here(def.getter())];
  if (def.type === 'array') return below('*', def.element);
  if (def.type === 'record') return below('*', def.valueType);
  if (def.type === 'tuple') return [...def.items, def.rest].flatMap((item) => below('*', item));
  if (def.type === 'intersection') return [def.left, def.right].map(here);
  if (def.type === 'object')
    return [...Object.entries(def.shape).flatMap(([name, field]) => below(name, field)), ...below('*', def.catchall)];
  if (def.type === 'pipe')
    return [
      [def.in, { ...place, isLast: false }],
      [def.out, { ...place, isFirst: false }],
    ];
  if (def.type !== 'union') return [];
  // An option that JSON never matches does no harm beside one that it does.
  const reachable = def.options.filter((option) => !(place.isFirst && takesNoJson(option)));
  return (reachable.length > 0 ? reachable : def.options).map(here);
}

function faultIn(schema: Schema, place: Place, ancestors: readonly Schema[]): string | undefined {
  if (ancestors.includes(schema)) return undefined;
  const type = typeOf(schema);
  if (Object.hasOwn(NOT_JSON, type) && (place.isLast || (place.isFirst && takesNoJson(schema)))) {
    const why = 'an input is judged, approved and stored as JSON';
    return `${place.path.join('.') || 'it'} is a ${type}, but ${why}. Use ${NOT_JSON[type]}, and convert it in run`;
  }
  for (const [part, at] of partsOf(schema, place)) {
    const fault = faultIn(part, at, [...ancestors, schema]);
    if (fault) return fault;
  }
  return undefined;
}

/** Says which part of an input's schema would deny every call that uses it. What a transform gives cannot be told. */
export function whyNotJson(schema: Schema): string | undefined {
  try {
    return faultIn(schema, { path: [], isFirst: true, isLast: true }, []);
  } catch (error) {
    // A lazy part names a schema that is declared further down. The tool is checked again with its agent.
    if (hasName(error, 'ReferenceError')) return undefined;
    throw error;
  }
}

type Step = PropertyKey | { readonly key: PropertyKey };

interface Validated {
  readonly value?: unknown;
  readonly issues?: readonly { readonly message: string; readonly path?: readonly Step[] | undefined }[] | undefined;
}

/** A Standard Schema that can also give its JSON Schema, as those of ArkType, Valibot and others can. */
export interface StandardSchema<Output = unknown> {
  readonly '~standard': {
    readonly types?: { readonly output: Output } | undefined;
    readonly validate: (value: unknown) => Awaitable<Validated>;
    readonly jsonSchema: { readonly input: (options: { target: 'draft-2020-12' }) => object };
  };
}

export interface JsonSchema {
  readonly type: string | readonly string[];
  readonly [keyword: string]: unknown;
}

/** An input that another library parses, and that agents are shown as `schema`. */
export function parsedBy(validate: (value: unknown) => Awaitable<Validated>, schema: object): z.ZodType {
  const parsed = z.unknown().transform((input, context) => {
    const report = ({ value, issues }: Validated): unknown => {
      if (!issues) return value;
      for (const { message, path = [] } of issues.length > 0 ? issues : [{ message: 'is invalid' }])
        context.addIssue({
          code: 'custom',
          message,
          path: path.map((step) => (typeof step === 'object' ? step.key : step)),
        });
      return z.NEVER;
    };
    const result = validate(input);
    return 'then' in result ? Promise.resolve(result).then(report) : report(result);
  });
  const { id: _id, ...shown } = JSON.parse(JSON.stringify(schema));
  return parsed.meta(shown);
}

/** Anything that is no schema is left as it is, to be refused by name. */
export function asZod(schema: unknown, what: string): unknown {
  const { _zod, '~standard': standard, type } = Object(schema);
  try {
    if (_zod) return schema;
    if (standard && !standard.jsonSchema)
      throw new Error(
        'it must be a zod 4 schema, or a Standard Schema that can give its JSON Schema. For Valibot, use toStandardJsonSchema',
      );
    if (standard)
      return parsedBy((value) => standard.validate(value), standard.jsonSchema.input({ target: 'draft-2020-12' }));
    return isObject(schema) && (typeof type === 'string' || Array.isArray(type)) ? inputFromSchema(schema) : schema;
  } catch (error) {
    throw new PalierError('invalid_config', `${what}: input: ${messageOf(error)}`);
  }
}

/** False only if the schema lists the fields on a path's way, and the path names another. */
export function mayHaveField(schema: z.ZodType, path: string, part: 'input' | 'output' = 'input'): boolean {
  const leads = (part: unknown, [name, ...rest]: string[]): boolean => {
    const { type, items, properties, additionalProperties, anyOf, oneOf, allOf } = Object(part);
    if (name === undefined || anyOf || oneOf || allOf) return true;
    if (type === 'array') return leads(items, /^(\*|\d+)$/.test(name) ? rest : [name, ...rest]);
    if (name === '*') return true;
    if (!isObject(properties) || Object.keys(properties).length === 0)
      return !['string', 'number', 'integer'].includes(type);
    return Object.hasOwn(properties, name) ? leads(properties[name], rest) : Boolean(additionalProperties);
  };
  try {
    // The paths are of the parsed input, which a transform may have reshaped.
    const parsed = z.toJSONSchema(schema, { io: 'output', unrepresentable: 'any' });
    return pathsFor([path], part).some((each) => leads(parsed, each.split(/[.[\]]+/).filter(Boolean)));
  } catch {
    // What is no schema is refused by itself.
    return true;
  }
}
