import { createRequire } from 'node:module';
import type { Ajv, ErrorObject, Format, Options, ValidateFunction } from 'ajv';
import { z } from 'zod';
import { isObject } from './json.ts';

/** Most processes never compile a schema, and these libraries would slow the start of every one. */
const load = createRequire(import.meta.url);

export interface SchemaIssue {
  code: 'custom';
  path: string[];
  message: string;
}

type Schema = Record<string, unknown>;
type Dialect = new (options: Options) => Pick<Ajv, 'compile' | 'addFormat' | 'addKeyword' | 'removeKeyword'>;

/** The first attempt that does not throw. If all do, the first one's error is the one that tells most. */
function firstOf<Result>([attempt, ...others]: (() => Result)[]): Result {
  try {
    return (attempt as () => Result)();
  } catch (error) {
    try {
      if (others.length > 0) return firstOf(others);
    } catch {}
    throw error;
  }
}

/**
 * Patterns are written for their servers' own engines. JavaScript's Unicode mode refuses `\-`, `(?i)` and `\Z`. RE2
 * reads most of Go's and Python's, and JavaScript's older mode reads those that also look ahead.
 */
function patternOf(pattern: string): { test(text: string): boolean } {
  const anchored = pattern.replace(/\\./gs, (found) => ({ '\\A': '^', '\\Z': '$', '\\z': '$' })[found] ?? found);
  const engine = firstOf<{ test(text: string): boolean }>([
    () => new RegExp(anchored, 'u'),
    () => load('re2js').RE2JS.compile(anchored),
    () => new RegExp(anchored),
  ]);
  // Ajv tells patterns apart by their text.
  return Object.assign({ test: (text: string) => engine.test(text) }, { toString: () => pattern });
}

/** 19.99 is 1999 times ten to the -2. */
function decimalOf(number: number): [digits: bigint, exponent: number] {
  const [mantissa = '', exponent] = number.toExponential().split('e');
  const [whole, fraction = ''] = mantissa.split('.');
  return [BigInt(whole + fraction), Number(exponent) - fraction.length];
}

/** In decimal, as the numbers were written: in binary, 19.99 is no multiple of 0.01. */
function isMultiple(step: number, value: number): boolean {
  const [[a, aExponent], [b, bExponent]] = [decimalOf(value), decimalOf(step)];
  const scaled = (digits: bigint, exponent: number): bigint =>
    digits * 10n ** BigInt(exponent - Math.min(aExponent, bExponent));
  return b !== 0n && scaled(a, aExponent) % scaled(b, bExponent) === 0n;
}

const OPTIONS: Options = {
  strict: false,
  validateSchema: false,
  allErrors: true,
  ownProperties: true,
  logger: false,
  code: { regExp: Object.assign(patternOf, { code: 'patternOf' }) },
};

/** An instance for each schema keeps one's `$id` from standing for another's. */
function compileAs(dialect: string, schema: Schema, ownFormats: Record<string, Format>): ValidateFunction {
  const ajv = new (load(dialect) as Dialect)(OPTIONS);
  load('ajv-formats')(ajv);
  for (const [name, format] of Object.entries(ownFormats)) ajv.addFormat(name, format);
  ajv.removeKeyword('multipleOf');
  ajv.addKeyword({
    keyword: 'multipleOf',
    type: 'number',
    schemaType: 'number',
    errors: false,
    validate: isMultiple,
    error: { message: ({ schema: step }) => `must be a multiple of ${step}` },
  });
  // With `$async`, Ajv would answer with a promise, which passes for true.
  return ajv.compile({ ...schema, $async: false });
}

/** Gives the module that reads it. */
function declaredDialect({ $schema }: Schema): string {
  if (/draft-0[34]/.test(String($schema))) return 'ajv-draft-04';
  if (/draft-0[67]/.test(String($schema))) return 'ajv';
  return /2019-09/.test(String($schema)) ? 'ajv/dist/2019.js' : 'ajv/dist/2020.js';
}

function issueOf({ instancePath, message = 'is invalid', params }: ErrorObject): SchemaIssue {
  const path = instancePath.split('/').map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'));
  const named: unknown = params.additionalProperty ?? params.unevaluatedProperty ?? params.allowedValues;
  return { code: 'custom', path: path.slice(1), message: named ? `${message}: ${JSON.stringify(named)}` : message };
}

/**
 * Gives the function that says what a value gets wrong, or throws if no dialect can read the schema. Many schemas use
 * an older dialect's keywords without saying so, as those made from OpenAPI 3.0 do.
 */
export function compileSchema(
  schema: Schema,
  ownFormats: Record<string, Format> = {},
): (value: unknown) => SchemaIssue[] {
  const dialects = new Set([declaredDialect(schema), 'ajv', 'ajv-draft-04']);
  const check = firstOf([...dialects].map((dialect) => () => compileAs(dialect, schema, ownFormats)));
  return (value) => (check(value) ? [] : (check.errors ?? []).map(issueOf));
}

/** The same for a schema that zod gave, ahead of zod's own check. Not every one compiles, and then it finds nothing. */
export function checkForZod(schema: Schema): (value: unknown) => SchemaIssue[] {
  try {
    return compileSchema(schema, { uri: URL.canParse });
  } catch {
    return () => [];
  }
}

/**
 * What generators write and no dialect compiles: Go's `null` and PHP's `[]` for what is empty, draft 3's
 * `required: true`, OpenAPI's `nullable` with no `type` beside it, and IDs, which may be malformed or repeated.
 */
function isStray(key: string, value: unknown, owner: Schema): boolean {
  if (value === null) return key !== 'const' && key !== 'default';
  if (typeof value === 'boolean') return key === 'required' || (key === 'nullable' && owner.type === undefined);
  if (typeof value === 'string') return key === '$id' || key === 'id';
  return key === 'properties' && Array.isArray(value) && value.length === 0;
}

function tidied(part: unknown): unknown {
  if (Array.isArray(part)) return part.map(tidied);
  if (!isObject(part)) return part;
  const kept = Object.entries(part).filter(([key, value]) => !isStray(key, value, part));
  return Object.fromEntries(
    kept.map(([key, value]) => [key, key === 'const' || key === 'enum' ? value : tidied(value)]),
  );
}

function checkedBy(schema: Schema): z.ZodType {
  const issuesIn = compileSchema(schema);
  // A schema that is only a reference to itself compiles, and then overflows the stack on any value.
  issuesIn({});
  const checked = z.unknown().superRefine((input, context) => {
    for (const issue of issuesIn(input)) context.addIssue({ ...issue });
  });
  return checked.meta(schema);
}

/**
 * A tool's input that checks a call against a JSON Schema, and changes nothing in it. A schema that compiles is shown
 * word for word, but for draft 4's `id`, which zod would take for a name of its own.
 */
export function inputFromSchema({ id: _id, ...schema }: Schema): z.ZodType {
  return firstOf([() => checkedBy(schema), () => checkedBy(tidied(schema) as Schema)]);
}
