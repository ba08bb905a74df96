import { RE2JS } from 're2js';
import { z } from 'zod';
import { uniqueBy } from '../../config/agent.ts';
import { readTextFile } from '../../config/files.ts';
import { mayHaveField } from '../../config/input-schema.ts';
import { messageOf, PalierError, validate } from '../../domain/errors.ts';
import { isObject, parseJson } from '../../domain/json.ts';
import { inputFromSchema } from '../../domain/json-schema.ts';
import { FieldPath, Sensitive } from '../../domain/origins.ts';
import { Effect, Name } from '../../domain/words.ts';
import { toolNameFor } from './runs.ts';
import { MAX_TOOLS, type SeenTool, type Survey } from './survey.ts';

export interface ToolSpec {
  name: string;
  description: string;
  input: z.ZodType;
  effect: Effect;
  category: string;
  sensitive?: Sensitive | undefined;
  trusted?: string[] | undefined;
}

export interface Catalogue {
  /** The tools that the agent is offered, by name. */
  offered: ReadonlyMap<string, ToolSpec>;
  /** Whether any of them has a sensitive argument, so that the user's words matter. */
  tracesOrigins: boolean;
  /** Also answers for a tool that the runs call and the agent is not offered. */
  isWrite(tool: string): boolean;
}

const AnyObject = z.custom(isObject, 'must be an object');

const declared = {
  effect: Effect.optional(),
  category: Name.optional(),
  sensitive: Sensitive.optional(),
  trusted: z.array(FieldPath).optional(),
};

/** What is said of every tool whose name fits, where `*` stands for any text. */
const Matching = z.strictObject({ match: z.array(z.string().min(1).max(200)).min(1).max(100), ...declared });
type Matching = z.output<typeof Matching>;

// Strict, since a misspelt `parameters` would otherwise turn validation off.
const ListedTool = z
  .strictObject({
    name: z.string(),
    description: z.string().nullish(),
    parameters: z.looseObject({ type: z.literal('object').default('object') }).optional(),
    write: z.boolean().optional(),
    ...declared,
  })
  .refine(({ write, effect }) => write !== undefined || effect !== undefined, 'needs "write" or "effect"')
  .refine(
    ({ write, effect }) => write === undefined || effect === undefined || write === (effect !== 'read'),
    '"write" and "effect" contradict each other',
  );

const ToolsFile = z.array(z.unknown(), 'it must be a JSON list of tools').min(1, 'it lists no tool').max(MAX_TOOLS);

function specOf(listed: z.output<typeof ListedTool>, file: string): ToolSpec {
  const name = toolNameFor(listed.name);
  const effect = listed.effect ?? (listed.write ? 'irreversible' : 'read');
  try {
    const input = listed.parameters ? inputFromSchema(listed.parameters) : AnyObject;
    const { description, category = name, sensitive, trusted } = listed;
    return { name, description: description ?? '', input, effect, category, sensitive, trusted };
  } catch (error) {
    throw new PalierError('invalid_file', `${file}: The parameters of ${name} cannot be used: ${messageOf(error)}.`);
  }
}

async function readToolsFile(file: string): Promise<{ specs: ToolSpec[]; matchings: Matching[] }> {
  const entries = validate(ToolsFile, parseJson(await readTextFile(file), file), file, 'invalid_file');
  const isMatching = (entry: unknown): boolean => isObject(entry) && 'match' in entry;
  // Each kind is checked with the other blanked out, so that an error gives the entry's own place.
  const only = <Entry extends z.ZodType>(schema: Entry, wanted: boolean): z.output<Entry>[] =>
    validate(
      z.array(schema.optional()),
      entries.map((entry) => (isMatching(entry) === wanted ? entry : undefined)),
      file,
      'invalid_file',
    ).flatMap((entry) => entry ?? []) as z.output<Entry>[];
  const listed = only(ListedTool, false);
  validate(
    z.array(z.custom<{ name: string }>()).superRefine(uniqueBy(({ name }) => name)),
    listed,
    file,
    'invalid_file',
  );
  return { specs: listed.map((tool) => specOf(tool, file)), matchings: only(Matching, true) };
}

function withMatchings(spec: ToolSpec, matchings: readonly Matching[]): ToolSpec {
  const fits = (pattern: string): boolean => RE2JS.matches(pattern.split('*').map(RE2JS.quote).join('.*'), spec.name);
  const fitting = matchings.filter(({ match }) => match.some(fits));
  // One entry may serve tools that each have only some of its arguments.
  const sensitive = fitting
    .flatMap((each) => Object.entries(each.sensitive ?? {}))
    .filter(([path]) => mayHaveField(spec.input, path));
  const trusted = fitting.flatMap((each) => each.trusted ?? []);
  return {
    ...spec,
    effect: fitting.findLast(({ effect }) => effect)?.effect ?? spec.effect,
    category: fitting.findLast(({ category }) => category)?.category ?? spec.category,
    ...(sensitive.length > 0 && { sensitive: { ...spec.sensitive, ...Object.fromEntries(sensitive) } }),
    ...(trusted.length > 0 && { trusted: [...(spec.trusted ?? []), ...trusted] }),
  };
}

/** In doubt a tool writes: as a read it would run without anyone being asked. */
function seemsToWrite(seen: SeenTool | undefined): boolean {
  return seen?.writeAt !== undefined || !seen?.isMarkedRead;
}

function inferTools({ tools }: Survey): ToolSpec[] {
  return [...tools].map(([name, seen]) => {
    const effect = seemsToWrite(seen) ? 'irreversible' : 'read';
    return { name, description: '', input: AnyObject, effect, category: name };
  });
}

/** The tools that the files list, or if they list none, those that the runs call. */
export async function loadCatalogue(given: string | readonly string[] | undefined, survey: Survey): Promise<Catalogue> {
  const files = [given ?? []].flat();
  const read = await Promise.all(files.map(readToolsFile));
  const listed = read.flatMap((file) => file.specs);
  const matchings = read.flatMap((file) => file.matchings);
  const specs = (listed.length > 0 ? listed : inferTools(survey)).map((spec) => withMatchings(spec, matchings));
  for (const { name, effect, input, sensitive = {} } of specs) {
    const writeAt = survey.tools.get(name)?.writeAt;
    const stray = Object.keys(sensitive).find((path) => !mayHaveField(input, path));
    if (stray)
      throw new PalierError('invalid_file', `${files.join(', ')}: The parameters of ${name} have no field ${stray}.`);
    if (effect !== 'read' || writeAt === undefined) continue;
    throw new PalierError(
      'invalid_file',
      `${files.join(', ')} lists ${name} as a read, but ${writeAt} records it as a write.`,
    );
  }
  const offered = new Map(specs.map((spec) => [spec.name, spec]));
  return {
    offered,
    tracesOrigins: specs.some(({ sensitive }) => sensitive),
    isWrite: (tool) =>
      offered.has(tool) ? offered.get(tool)?.effect !== 'read' : seemsToWrite(survey.tools.get(tool)),
  };
}
