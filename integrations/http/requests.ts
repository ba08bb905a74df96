import type { Found, ToolContext } from '../../config/tool.ts';
import type { Untyped } from '../../config/typing.ts';
import { codeOf } from '../../domain/errors.ts';
import type { Writing } from '../adapters.ts';
import { placeholdersIn, type Values } from './address.ts';
import type { Answer } from './answer.ts';
import { kindOf } from './body.ts';
import { exchange, type HttpRequest, type HttpTarget, type Method } from './exchange.ts';

/** `values` fill the path's `{name}`s. The others are the query of a GET or DELETE, and else the body. */
type Verb = (path: string, values?: Values | URLSearchParams | FormData) => Promise<Untyped>;

/** Requests to a tool's own service. Each gives the answer's body, and throws for any status but 2xx. */
export interface Http extends Record<Lowercase<Method>, Verb> {
  /**
   * A GET for `lookup`: found on JSON or a 204, and not found on a 404. Values that the path does not take go into the
   * query, and so into access logs. Given a request, it sends only what that names.
   */
  find(
    path: string | (Omit<HttpRequest, 'method'> & { method?: 'GET' | 'POST' }),
    values?: Values,
  ): Promise<Found<Untyped>>;
  send(request: HttpRequest): Promise<Untyped>;
}

export function spread(method: Method, path: string, given: unknown = {}, query?: HttpRequest['query']): HttpRequest {
  const values = given as Values;
  const asked = kindOf(query) === 'URLSearchParams' ? (query as URLSearchParams).keys() : Object.keys(query ?? {});
  const placed = [...placeholdersIn(path), ...asked];
  // A list, a text or a form has no fields to share out, and goes whole.
  const rest =
    kindOf(values) === 'Object'
      ? Object.fromEntries(Object.entries(values).filter(([name]) => !placed.includes(name)))
      : values;
  return method === 'GET' || method === 'DELETE'
    ? { method, path, params: values, query: query ?? rest }
    : { method, path, params: values, query, body: rest };
}

export function httpFor(target: HttpTarget, { signal, operationId, token }: ToolContext, writing?: Writing): Http {
  let writes = 0;
  const answer = (request: HttpRequest): Promise<Answer> => {
    if (!writing || request.method === 'GET') return exchange(target, request, { signal });
    writes += 1;
    // Under one key a target would take an undo's second request for a repeat of its first.
    const key = writes === 1 ? operationId : `${operationId}:${writes}`;
    return writing(() => exchange(target, request, { signal, write: { key, token } }));
  };
  const send = async (request: HttpRequest): Promise<unknown> => (await answer(request)).value;
  const verb =
    (method: Method): Verb =>
    (path, values) =>
      send(spread(method, path, values));

  return {
    ...{ get: verb('GET'), post: verb('POST'), put: verb('PUT'), patch: verb('PATCH'), delete: verb('DELETE'), send },
    async find(path, values) {
      try {
        const request: HttpRequest =
          typeof path === 'string' ? spread('GET', path, values) : { method: 'GET', ...path };
        const { status, value, isJson, words } = await answer(request);
        if (status === 204) return { found: true };
        if (isJson) return { found: true, output: value };
        // A sign-in page or a proxy's notice can come with a 200 too.
        throw new Error(
          `${request.method} ${request.path} answered with something other than JSON${words ? `: ${words}` : '.'}`,
        );
      } catch (error) {
        if (codeOf(error) === 'http_404') return { found: false };
        throw error;
      }
    },
  };
}
