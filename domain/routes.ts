import type { z } from 'zod';
import { agentRoutes } from './agents.ts';
import { alertRoutes } from './alerts.ts';
import { approvalRoutes } from './approvals.ts';
import { callRoutes } from './calls.ts';
import { capRoutes } from './caps.ts';
import { draftRoutes } from './drafts.ts';
import { evidenceRoutes } from './evidence.ts';
import { grantRoutes } from './grants.ts';
import { inboxRoutes } from './inbox.ts';
import { journalRoutes } from './journal.ts';
import { keyRoutes } from './keys.ts';
import { messageRoutes } from './messages.ts';
import { notificationRoutes } from './notifications.ts';
import { operationRoutes } from './operations.ts';
import { outsideRoutes } from './outside.ts';
import { planRoutes } from './plans.ts';
import { policyRoutes } from './policy.ts';
import { reviewRoutes } from './reviews.ts';
import type { Route, RouteTable } from './route.ts';
import { sessionRoutes } from './sessions.ts';
import { taskRoutes } from './tasks.ts';
import { teamRoutes } from './teams.ts';

/** The whole API. The client, the HTTP server, the OpenAPI document and the role checks all derive from this table. */
export const ROUTES = {
  tasks: taskRoutes,
  calls: callRoutes,
  plans: planRoutes,
  messages: messageRoutes,
  approvals: approvalRoutes,
  reviews: reviewRoutes,
  evidence: evidenceRoutes,
  drafts: draftRoutes,
  operations: operationRoutes,
  grants: grantRoutes,
  agents: agentRoutes,
  keys: keyRoutes,
  journal: journalRoutes,
  alerts: alertRoutes,
  policy: policyRoutes,
  outside: outsideRoutes,
  inbox: inboxRoutes,
  teams: teamRoutes,
  caps: capRoutes,
  sessions: sessionRoutes,
  notifications: notificationRoutes,
} satisfies RouteTable;

export type Routes = typeof ROUTES;

export interface NamedRoute extends Route {
  noun: string;
  verb: string;
  takesId: boolean;
}

export function listRoutes(): NamedRoute[] {
  return Object.entries(ROUTES).flatMap(([noun, verbs]) =>
    Object.entries<Route>(verbs).map(([verb, route]) => ({
      ...route,
      noun,
      verb,
      takesId: route.path.includes('{id}'),
    })),
  );
}

type RequestArgument<Request> = Record<string, never> extends Request ? [request?: Request] : [request: Request];

type Method<R> = R extends Route
  ? R['path'] extends `${string}{id}${string}`
    ? (id: string, ...request: RequestArgument<z.input<R['request']>>) => Promise<z.output<R['answer']>>
    : (...request: RequestArgument<z.input<R['request']>>) => Promise<z.output<R['answer']>>
  : never;

/** One method for each route, noun then verb: `api.approvals.approve(id, { digest })`. */
export type Api = { [Noun in keyof Routes]: { [Verb in keyof Routes[Noun]]: Method<Routes[Noun][Verb]> } };

/** What a method gives: `Answer<'keys', 'create'>`. */
export type Answer<Noun extends keyof Routes, Verb extends keyof Routes[Noun]> = Routes[Noun][Verb] extends Route
  ? z.output<Routes[Noun][Verb]['answer']>
  : never;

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
