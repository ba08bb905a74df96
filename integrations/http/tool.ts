import { z } from 'zod';
import type { AdaptedTool } from '../../config/adapted-tool.ts';
import { Callback, defineTool, type NamedTool, type Tool, type ToolContext } from '../../config/tool.ts';
import type { Demand, MissingUndo, Noting, Unless, Untyped } from '../../config/typing.ts';
import { hasName, messageOf, validate } from '../../domain/errors.ts';
import { isObject } from '../../domain/json.ts';
import { LIMITS } from '../../domain/limits.ts';
import type { Effect } from '../../domain/words.ts';
import { asWrite, bindHooks, NotSent } from '../adapters.ts';
import { placeholdersIn, templateProblem, type Values } from './address.ts';
import type { StatusMeaning } from './exchange.ts';
import { exchange, type HttpRequest, type HttpTarget, type Method } from './exchange.ts';
import { type Http, httpFor, spread } from './requests.ts';

export interface HttpTool<Input, Facts, Output> extends AdaptedTool<Input, Facts, Output, { http: Http }> {
  /** No request of this tool leaves this URL's origin. */
  baseUrl: string;
  /** Credentials and the like. A function is asked before each request. */
  headers?: HttpTarget['headers'];
  method: Method;
  /** Below `baseUrl`. Each `{name}` is filled from the input. */
  path: string;
  /** Default, for GET and DELETE: the fields of the input that the path does not take. */
  query?(input: Input, context: ToolContext<Facts>): Values | URLSearchParams;
  /** Default, for other methods: the fields of the input that neither path nor query takes. */
  body?(input: Input, context: ToolContext<Facts>): unknown;
  /** What a status means at this endpoint, where that differs from the usual. */
  statuses?: Record<number, StatusMeaning>;
  /** Default, and at most: 1 MiB. */
  maxResponseBytes?: number;
}

function isBase(text: string): boolean {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  return /^https?:$/.test(url?.protocol ?? '') && url?.href === `${url?.origin}${url?.pathname}`;
}

const Shape = z
  .looseObject({
    baseUrl: z.string().refine(isBase, 'must be an http:// or https:// URL with no credentials, query or fragment'),
    headers: z.union([Callback, z.record(z.string(), z.string().optional())]).optional(),
    method: z.enum(['GET', 'POST', 'PUT', 'PATCH', 'DELETE']),
    path: z.string(),
    query: Callback.optional(),
    body: Callback.optional(),
    statuses: z
      .record(z.string().regex(/^[345]\d\d$/), z.enum(['nothing_happened', 'try_later', 'unknown']))
      .optional(),
    maxResponseBytes: z.int().positive().max(LIMITS.valueBytes).optional(),
    run: z.never('is what httpTool supplies').optional(),
  })
  .superRefine(({ method, path, body, input, effect }, context) => {
    const refuse = (field: string, message: string): void =>
      context.addIssue({ code: 'custom', path: [field], message });
    const problem = templateProblem(path);
    if (problem) refuse('path', problem);
    const fields = isObject(input) && isObject(input.shape) ? input.shape : undefined;
    const missing = fields && placeholdersIn(path).find((name) => !Object.hasOwn(fields, name));
    if (missing) refuse('path', `has {${missing}}, which is not a field of the input`);
    if (body && method === 'GET') refuse('body', 'cannot go with GET');
    if (effect === 'read' && method !== 'GET' && method !== 'POST') refuse('effect', `cannot be read for a ${method}`);
  });

/** What a schema says of the answer. Where none says anything, it can be anything. */
type Answered<Output> = unknown extends Output ? Untyped : Output;

/** A tool that is one HTTP request. */
export function httpTool<
  Input,
  Facts = undefined,
  Output = Untyped,
  Named extends string = string,
  Kind extends Effect = Effect,
  Keys extends keyof HttpTool<Input, Facts, Output> = keyof HttpTool<Input, Facts, Output>,
  Fine extends Unless<MissingUndo<Kind, Keys>> = Untyped,
>(
  tool: HttpTool<Input, Facts, Answered<Output>> & { name: Named; output?: z.ZodType<Output> | z.ZodType } & Noting<
      Kind,
      Keys
    > &
    Demand<Fine, { compensate: object }>,
): NamedTool<Named, Input, Facts, Answered<Output>> {
  const definition = tool as HttpTool<Input, Facts, Output>;
  validate(Shape, definition, `Tool ${JSON.stringify(definition?.name ?? '')}`, 'invalid_config');
  const { baseUrl, headers, method, path, query, body, statuses, maxResponseBytes, ...declared } = definition;
  const target: HttpTarget = { baseUrl, headers, maxResponseBytes: maxResponseBytes ?? LIMITS.valueBytes };

  const requestFor = async (input: Input, context: ToolContext<Facts>): Promise<HttpRequest> => {
    try {
      const request = spread(method, path, input, await query?.(input, context));
      if (!body) return request;
      return { ...request, query: query && request.query, body: await body(input, context) };
    } catch (error) {
      if (hasName(error, 'NothingHappened') || hasName(error, 'Abstention')) throw error;
      throw new NotSent(`${method} ${path} was not sent: ${messageOf(error)}`);
    }
  };

  const run = async (input: Input, context: ToolContext<Facts>): Promise<Untyped> => {
    const { signal, operationId: key, token } = context;
    const send = async (write?: { key: string; token: string | undefined }): Promise<unknown> =>
      (await exchange(target, { ...(await requestFor(input, context)), statuses }, { signal, write })).value;
    if (declared.effect === 'read') return send();
    return asWrite((writing) => writing(() => send({ key, token }))).catch((error: unknown) => {
      // It did happen. Palier records that, and suspends the task for its invalid result.
      if (hasName(error, 'UnusableAnswer')) return error;
      throw error;
    });
  };

  const hooks = bindHooks(declared, (context, writing) => ({ http: httpFor(target, context, writing) }));
  return defineTool({ ...declared, ...hooks, run } as Tool) as Tool<Input, Facts, Answered<Output>>;
}
