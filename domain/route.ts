import { z } from 'zod';
import type { Role } from './words.ts';

export interface Route {
  method: 'GET' | 'POST';
  path: string;
  /** Any one of these opens the route. `admin` opens every route but those that are for `agent` alone. */
  roles: readonly Role[];
  summary: string;
  /** The query of a GET, or the body of a POST. */
  request: z.ZodObject;
  answer: z.ZodType;
  status: 200 | 201;
}

function method(verb: Route['method'], status: Route['status'] = 200) {
  return <const Path extends string, Request extends z.ZodObject, Answer extends z.ZodType>(
    path: Path,
    roles: readonly Role[],
    summary: string,
    request: Request,
    answer: Answer,
  ) => ({ method: verb, path, roles, summary, request, answer, status });
}
export const get = method('GET');
export const post = method('POST');
export const create = method('POST', 201);
export const page = <Item extends z.ZodType>(item: Item) =>
  z.object({ items: z.array(item), next: z.string().nullable() });

export const ANYONE: Role[] = ['starter', 'approver', 'owner', 'auditor'];
export const OVERSEERS: Role[] = ['approver', 'owner', 'auditor'];
export const STEERERS: Role[] = ['starter', 'owner'];
export const AUDITORS: Role[] = ['owner', 'auditor'];
export const ADMIN: Role[] = [];

/** Routes by noun, then verb. */
export type RouteTable = Record<string, Record<string, Route>>;
