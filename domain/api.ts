import type { z } from 'zod';
import { listRoutes, type NamedRoute, type Route, type Routes } from './routes.ts';

type RequestArgument<Request> = Record<string, never> extends Request ? [request?: Request] : [request: Request];

type Method<R> = R extends Route
  ? R['path'] extends `${string}{id}${string}`
    ? (id: string, ...request: RequestArgument<z.input<R['request']>>) => Promise<z.output<R['answer']>>
    : (...request: RequestArgument<z.input<R['request']>>) => Promise<z.output<R['answer']>>
  : never;

/** One method for each route, noun then verb: `api.approvals.approve(id, { digest })`. */
export type Api = { [Noun in keyof Routes]: { [Verb in keyof Routes[Noun]]: Method<Routes[Noun][Verb]> } };

/** Carries one call to the store, directly or over HTTP. `id` is empty for a route that takes none. */
export type Dispatch = (route: NamedRoute, id: string, request: unknown) => Promise<unknown>;

export function buildApi(dispatch: Dispatch): Api {
  const api: Record<string, Record<string, unknown>> = {};
  for (const route of listRoutes()) {
    const method = route.takesId
      ? (id: string, request: unknown = {}) => dispatch(route, id, request)
      : (request: unknown = {}) => dispatch(route, '', request);
    api[route.noun] = { ...api[route.noun], [route.verb]: method };
  }
  return api as Api;
}
