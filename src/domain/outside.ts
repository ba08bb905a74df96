import type { RouteTable } from './route.ts';

export const OUTSIDE_ROUTES = {} satisfies RouteTable;
