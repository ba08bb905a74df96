import type { Command } from 'commander';
import type { z } from 'zod';
import { PalierError, validate } from '../domain/errors.ts';
import { LIMITS } from '../domain/limits.ts';
import type { Page, Route } from '../domain/route.ts';
import type { Api } from '../domain/routes.ts';
import { listRoutes, type NamedRoute } from '../domain/routes.ts';
import { addConnectionFlags, type ConnectionFlags, connect, type DevKey } from './connection.ts';
import { fieldsOf, optionOf, readFields } from './fields.ts';
import { type Columns, details, table, wordsOf } from './layout.ts';
import { fail, jsonLines, print, tell } from './terminal.ts';

/** One use of a command. */
export interface Invocation<Fields> {
  /** Empty if the route takes none. */
  id: string;
  fields: Fields;
  flags: ConnectionFlags & { json?: boolean; all?: boolean };
  /** Connects when first asked, so that a command can work with no server. */
  api(): Promise<Api>;
}

/** How a route is used from a terminal. With nothing given, its fields are flags and its answer is listed in full. */
export interface Usage<Schema extends z.ZodObject, Answer> {
  /** Default: the route's verb. */
  name?: string;
  /** Default: the route's. */
  summary?: string;
  /** The flags. Default: the route's request. */
  fields?: Schema;
  /** The fields that may also be given as bare words, after the ID. */
  positional?: (keyof z.input<Schema> & string)[];
  /** For a `run` that can find the ID by itself. */
  isIdOptional?: boolean;
  devKey?: DevKey;
  /** Other routes that `run` calls, and that therefore need no command of their own. */
  covers?: Route[];
  /** Default: sends the fields to the route. If it gives nothing, it has printed for itself. */
  run?(invocation: Invocation<z.output<Schema>>): Promise<Answer | undefined>;
  /** Fetches what the answer was too large to hold. */
  complete?(answer: Answer, invocation: Invocation<z.output<Schema>>): Promise<Answer>;
  /** For an answer that is a page. */
  columns?: Answer extends Page<infer Item> ? Columns<Item> : never;
  view?(answer: Answer): string[];
  /** Says why an answer counts as a failure, if it does. */
  failure?(answer: Answer, fields: z.output<Schema>): string | false;
}

export interface RouteCommand extends Omit<Usage<z.ZodObject, unknown>, 'columns'> {
  noun: string;
  name: string;
  route: NamedRoute;
  fields: z.ZodObject;
  columns?: Columns<unknown>;
}

export type Noun = [summary: string, commands: RouteCommand[]];

const NAMED_ROUTES = listRoutes();

export function command<R extends Route, Schema extends z.ZodObject = R['request']>(
  { method, path }: R,
  usage: Usage<Schema, z.output<R['answer']>> = {},
): RouteCommand {
  const route = NAMED_ROUTES.find((known) => known.method === method && known.path === path);
  if (!route) throw new Error(`${method} ${path} is not in the table of routes.`);
  const defaults = { noun: route.noun.replace(/s$/, ''), name: wordsOf(route.verb).join('-'), fields: route.request };
  return { ...defaults, route, ...usage } as RouteCommand;
}

function send(api: Api, { noun, verb, takesId }: NamedRoute, id: string, request: object): Promise<unknown> {
  const method = Reflect.get(Reflect.get(api, noun), verb);
  return takesId ? method(id, request) : method(request);
}

async function callRoute(route: NamedRoute, { id, fields, flags, api }: Invocation<object>): Promise<unknown> {
  const client = await api();
  if (!flags.all) return send(client, route, id, fields);
  const items: unknown[] = [];
  for (let request = fields; ; ) {
    const page = (await send(client, route, id, request)) as Page<unknown>;
    items.push(...page.items);
    if (page.next === null) return { items, next: null };
    request = { ...fields, cursor: page.next };
  }
}

function show({ columns, view }: RouteCommand, answer: unknown): void {
  const { items, next } = answer as Partial<Page<unknown>>;
  if (view) print(view(answer));
  else if (columns && items) print(items.length > 0 ? table(items, columns) : ['There are none.']);
  else print(details(answer as object));
  if (items && next) tell([`There are more. Add --all, or --cursor ${next} for the next page.`]);
}

async function perform(spec: RouteCommand, used: Command): Promise<void> {
  const { route, positional = [], devKey = 'apiKey' } = spec;
  const [id = '', ...words] = route.takesId ? used.args : ['', ...used.args];
  // Checked here as well, since a server refuses a very long address before Palier can say why.
  if (id.length > LIMITS.idLength + 1)
    throw new PalierError('invalid_request', `An ID is text of at most ${LIMITS.idLength} characters.`);
  const given = await readFields(used, fieldsOf(spec.fields), positional, words);
  const fields = validate(spec.fields, given, 'The request is invalid');
  const flags = used.opts();
  let connection: Promise<Api> | undefined;
  const api = (): Promise<Api> => {
    connection ??= connect(flags, devKey);
    return connection;
  };

  const invocation = { id, fields, flags, api };
  const first = await (spec.run ? spec.run(invocation) : callRoute(route, invocation));
  if (first === undefined) return;
  const answer = spec.complete ? await spec.complete(first, invocation) : first;
  if (flags.json) print(jsonLines(answer));
  else show(spec, answer);

  const failure = spec.failure?.(answer, fields);
  if (failure) fail(failure);
}

export function addRouteCommand(parent: Command, spec: RouteCommand): void {
  const added = parent.command(spec.name).description(spec.summary ?? spec.route.summary);
  const fields = fieldsOf(spec.fields);
  if (spec.route.takesId) added.argument(spec.isIdOptional ? '[id]' : '<id>', `the ${spec.noun}`);
  for (const name of spec.positional ?? []) added.argument(`[${name}]`, `the same as --${wordsOf(name).join('-')}`);
  for (const field of fields) added.addOption(optionOf(field, fields));
  if ('cursor' in spec.fields.shape) added.option('--all', 'fetch every page');
  addConnectionFlags(added);
  added.action(() => perform(spec, added));
}
