import type { RouteTable } from './route.ts';

export const PEOPLE_ROUTES = {} satisfies RouteTable;
