import type { OUTSIDE_ROUTES } from '../domain/outside.ts';
import type { HandlersOf } from './handler.ts';

export const OUTSIDE_HANDLERS: HandlersOf<typeof OUTSIDE_ROUTES> = {};
