import type { RouteTable } from './route.ts';

export const CONSOLE_ROUTES = {} satisfies RouteTable;
